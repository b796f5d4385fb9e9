inline constexpr std::array<Entry, 0> k_gfx1100_entries{};
inline constexpr Table k_gfx1100{"gfx1100", "empty", 64 << 10, k_gfx1100_entries.data(), k_gfx1100_entries.size()};
