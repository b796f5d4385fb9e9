inline constexpr std::array<Entry, 0> k_sm_80_entries{};
inline constexpr Table k_sm_80{"sm_80", "empty", 163 << 10, k_sm_80_entries.data(), k_sm_80_entries.size()};
