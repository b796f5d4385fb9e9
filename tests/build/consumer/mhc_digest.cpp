// A C++ caller. It prints a digest of mhc_pre, whose long sums, exponentials and divisions fast
// math would change, and the message of an error. Its inputs are made with integers alone.
#include <bit>
#include <cstdio>
#include <isobit/isobit.hpp>
#include <random>
#include <vector>

namespace {

constexpr int64_t kTokens = 5;
constexpr int32_t kStreams = 4;
constexpr int64_t kHidden = 520;
constexpr int64_t kMixes = int64_t{kStreams} * (2 + kStreams);

// Of either sign, and from 1/32 to 1/8 in magnitude.
uint32_t random_bits(std::mt19937& random) { return (random() & 0x80ffffffU) | 0x3d000000U; }

std::vector<float> random_floats(std::mt19937& random, int64_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = std::bit_cast<float>(random_bits(random));
  return values;
}

void run() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the digest must repeat.
  std::vector<uint16_t> residual(kTokens * kStreams * kHidden);
  for (uint16_t& value : residual) value = random_bits(random) >> 16;
  const std::vector<float> fn = random_floats(random, kMixes * kStreams * kHidden);
  const std::vector<float> base = random_floats(random, kMixes);
  const float scale[] = {1, 2, 3};
  std::vector<float> coefficients(kTokens * kStreams * (1 + kStreams));
  std::vector<uint16_t> input(kTokens * kHidden);
  std::vector<char> workspace(isobit::mhc_workspace_bytes(kTokens, kStreams, kHidden));

  const isobit::Context context({.backend = ISOBIT_BACKEND_CPU});
  isobit::mhc_pre(context, {.dtype = ISOBIT_BF16,
                            .streams = kStreams,
                            .tokens = kTokens,
                            .hidden = kHidden,
                            .residual = residual.data(),
                            .fn = fn.data(),
                            .scale = scale,
                            .base = base.data(),
                            .rms_eps = 1e-6F,
                            .hc_eps = 1e-6F,
                            .post_mult = 2,
                            .sinkhorn_iters = 20,
                            .post = coefficients.data(),
                            .comb = &coefficients[kTokens * kStreams],
                            .layer_input = input.data(),
                            .workspace = workspace.data(),
                            .workspace_bytes = std::ssize(workspace)});
  uint32_t digest = 0;
  for (const float value : coefficients) digest = digest * 31 + std::bit_cast<uint32_t>(value);
  for (const uint16_t value : input) digest = digest * 31 + value;
  std::printf("%08x\n", digest);

  isobit::mhc_pre(context, {});
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 0;
  }
  return 1;
}
