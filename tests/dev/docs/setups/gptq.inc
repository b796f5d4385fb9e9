const int64_t k = 256, n = 64;
const std::vector<uint32_t> words(k * n / 8);
const std::vector<uint16_t> scale_values(k / 128 * n);
const std::vector<int32_t> groups(k);
std::vector<uint8_t> plan_bytes(4 * k);
std::vector<uint16_t> results(k * n / 2);
const void *qweight = words.data(), *qzeros = words.data(), *scales = scale_values.data();
const int32_t* g_idx = groups.data();
void *buffer = plan_bytes.data(), *out = results.data();
