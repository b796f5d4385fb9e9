inline constexpr std::array<Entry, 0> k_sm_89_entries{};
inline constexpr Table k_sm_89{"sm_89", "empty", 99 << 10, k_sm_89_entries.data(), k_sm_89_entries.size()};
