inline constexpr std::array<Entry, 0> k_sm_100_entries{};
inline constexpr Table k_sm_100{"sm_100", "empty", 227 << 10, k_sm_100_entries.data(), k_sm_100_entries.size()};
