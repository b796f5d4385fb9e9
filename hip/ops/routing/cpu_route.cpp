// route on the CPU. A thread takes whole tokens.
#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "base/thread_pool.h"
#include "numerics/exp.h"
#include "numerics/order.h"
#include "ops/routing/operators.h"

namespace isobit {
namespace routing {
namespace {

using Values = std::array<float, kMostExperts>;

// The larger of two is the better: a value's key, and then the lower id.
uint64_t standing(float value, int64_t id) {
  return uint64_t{numerics::order_key(value)} << 32 | ~static_cast<uint32_t>(id);
}
uint32_t id_of(uint64_t standing) { return ~static_cast<uint32_t>(standing); }
float value_of(uint64_t standing) { return numerics::float_of_key(standing >> 32); }

float sum_of(std::span<const float> terms) {
  std::array<float, kChains> chains{};
  for (size_t i = 0; i < terms.size(); ++i) chains[i % kChains] += terms[i];
  for (size_t count = kChains / 2; count > 0; count /= 2) {
    for (size_t i = 0; i < count; ++i) chains[i] = chains[2 * i] + chains[2 * i + 1];
  }
  return chains[0];
}

void normalize(std::span<float> values) {
  const float sum = sum_of(values);
  for (float& value : values) value = sum == 0 ? 0 : value / sum;
}

void softmax(std::span<float> values) {
  const float top = std::ranges::max(values, {}, numerics::order_key);
  for (float& value : values) value = numerics::exp(value - top);
  normalize(values);
}

void drop_groups(const isobit_route_args& args, std::span<uint64_t> standings) {
  const int64_t size = args.experts / args.groups;
  std::array<uint64_t, kMostGroups> groups{};
  for (int64_t group = 0; group < args.groups; ++group) {
    // A standing carries its id, so their order is free.
    const std::span best = standings.subspan(group * size, size);
    const bool adds_two = args.bias != nullptr && size > 1;
    std::ranges::partial_sort(best, best.begin() + (adds_two ? 2 : 1), std::greater());
    groups[group] = standing(value_of(best[0]) + (adds_two ? value_of(best[1]) : 0), group);
  }
  std::ranges::sort(groups, std::greater());
  for (int64_t place = args.top_groups; place < args.groups; ++place) {
    std::ranges::fill(standings.subspan(id_of(groups[place]) * size, size), 0);
  }
}

void route_token(const isobit_route_args& args, int64_t token) {
  Values logits;
  Values score_room;
  const std::span scores(score_room.data(), args.experts);
  const bool is_softmax = args.score == ISOBIT_ROUTE_SOFTMAX;
  for (int64_t e = 0; e < args.experts; ++e) {
    logits[e] = numerics::load_float(args.logits, args.dtype, token * args.logits_stride + e);
    scores[e] = is_softmax ? logits[e] : numerics::sigmoid(logits[e]);
  }
  if (is_softmax && (args.normalize == 0 || args.bias != nullptr)) softmax(scores);

  std::array<uint64_t, kMostExperts> standing_room;
  const std::span standings(standing_room.data(), args.experts);
  for (int64_t e = 0; e < args.experts; ++e) {
    standings[e] = standing(
        args.bias == nullptr ? logits[e] : scores[e] + load_unaligned<float>(args.bias, e), e);
  }
  if (args.top_groups < args.groups) drop_groups(args, standings);
  std::ranges::partial_sort(standings, standings.begin() + args.top_k, std::greater());

  Values weight_room;
  const std::span weights(weight_room.data(), args.top_k);
  const bool among_chosen = is_softmax && args.normalize != 0;
  for (int64_t j = 0; j < args.top_k; ++j) {
    weights[j] = (among_chosen ? logits : score_room)[id_of(standings[j])];
  }
  if (args.normalize != 0) (is_softmax ? softmax : normalize)(weights);
  for (int64_t j = 0; j < args.top_k; ++j) {
    const int64_t at = token * args.top_k + j;
    store_unaligned(args.expert_ids, at, id_of(standings[j]));
    store_unaligned(args.weights, at, numerics::F32::round(weights[j] * args.scale));
  }
}

}  // namespace
}  // namespace routing

void op::route::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  threads.for_each_range(problem.tokens, ceil_div(4096, problem.experts),
                         [&](int64_t begin, int64_t end) {
                           for (int64_t t = begin; t < end; ++t) routing::route_token(problem, t);
                         });
}

}  // namespace isobit
