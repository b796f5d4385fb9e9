inline constexpr std::array<Entry, 0> k_sm_120_entries{};
inline constexpr Table k_sm_120{"sm_120", "empty", 99 << 10, k_sm_120_entries.data(), k_sm_120_entries.size()};
