inline constexpr std::array<Entry, 0> k_sm_90_entries{};
inline constexpr Table k_sm_90{"sm_90", "empty", 227 << 10, k_sm_90_entries.data(), k_sm_90_entries.size()};
