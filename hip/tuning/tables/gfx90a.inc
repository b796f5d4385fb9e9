inline constexpr std::array<Entry, 0> k_gfx90a_entries{};
inline constexpr Table k_gfx90a{"gfx90a", "empty", 64 << 10, k_gfx90a_entries.data(), k_gfx90a_entries.size()};
