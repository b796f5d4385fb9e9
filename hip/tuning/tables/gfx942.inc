inline constexpr std::array<Entry, 0> k_gfx942_entries{};
inline constexpr Table k_gfx942{"gfx942", "empty", 64 << 10, k_gfx942_entries.data(), k_gfx942_entries.size()};
