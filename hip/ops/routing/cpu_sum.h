// Vector code: the weighted sum of one token's rows, a piece of the width at a time.
#include <algorithm>

#include "cpu/vector.h"
#include "isobit/routing.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::routing::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

template <class In, class Out>
void sum_token(const isobit_expert_sum_args& args, int64_t token) {
  constexpr int64_t kPiece = 1024;
  const auto* x = static_cast<const char*>(args.x);
  auto* y = static_cast<char*>(args.y);
  for (int64_t first = 0; first < args.hidden; first += kPiece) {
    const int64_t count = std::min(kPiece, args.hidden - first);
    HWY_ALIGN float sums[kPiece] = {};
    HWY_ALIGN float terms[kPiece];
    for (int64_t row = token * args.top_k; row < (token + 1) * args.top_k; ++row) {
      widen_values<In>(x + (row * args.x_stride + first) * sizeof(typename In::Bits), count, terms);
      const Floats weight = repeat(load_unaligned<float>(args.weights, row));
      for (int64_t i = 0; i < count; i += kLanes) {
        store(sums + i, fused_multiply_add(weight, load_floats(terms + i), load_floats(sums + i)));
      }
    }
    round_values<Out>(sums, count,
                      y + (token * args.y_stride + first) * sizeof(typename Out::Bits));
  }
}

}  // namespace isobit::routing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
