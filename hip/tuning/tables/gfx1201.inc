inline constexpr std::array<Entry, 0> k_gfx1201_entries{};
inline constexpr Table k_gfx1201{"gfx1201", "empty", 64 << 10, k_gfx1201_entries.data(), k_gfx1201_entries.size()};
