const int64_t most_tokens = 4, tokens = 2;
static uint16_t streams[tokens * 4 * 4096], input[tokens * 4096], x[tokens * 4096];
static float fn[24 * 4 * 4096], scale[3], base[24], gates[tokens * 4], comb[tokens * 16];
std::vector<uint8_t> workspace_bytes(isobit::mhc_workspace_bytes(most_tokens, 4, 4096));
void* workspace = workspace_bytes.data();
alignas(16) static uint8_t packed[844 << 10];
