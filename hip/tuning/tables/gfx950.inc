inline constexpr std::array<Entry, 0> k_gfx950_entries{};
inline constexpr Table k_gfx950{"gfx950", "empty", 160 << 10, k_gfx950_entries.data(), k_gfx950_entries.size()};
