// route. A group of 32 lanes owns a token. Lane l owns experts l, l + 32 and so on, and likewise
// the places among the chosen, so that it has one whole chain of each sum.
#pragma once

#include "device/arrays.h"
#include "device/lanes.h"
#include "numerics/exp.h"
#include "numerics/order.h"
#include "ops/routing/operators.h"
#include "platform/lane_integers.h"

namespace isobit::routing {
inline namespace ISOBIT_TARGET {

struct RouteKernel {
  static constexpr int kTokens = 2;
  static constexpr int kThreads = kTokens * kChains;
  static constexpr int kAtOnce = 4;  // Of a lane's experts, so that their loads overlap.
  using Params = isobit_route_args;

  struct Token {
    float logits[kMostExperts];
    float scores[kMostExperts];
    uint32_t keys[kMostExperts];  // 0 for an expert that is out of the running.
    uint16_t chosen[kMostExperts];
  };
  struct Shared {
    Token tokens[kTokens];
  };

  ISOBIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % kChains); }

  ISOBIT_DEVICE static void normalize(float* values, int count) {
    float sum = 0;
    for (int i = lane(); i < count; i += kChains) sum += values[i];
    sum = device::sum_lanes<kChains>(sum);
    for (int i = lane(); i < count; i += kChains) values[i] = sum == 0 ? 0 : values[i] / sum;
  }

  ISOBIT_DEVICE static void softmax(float* values, int count) {
    uint32_t key = 0;
    for (int i = lane(); i < count; i += kChains) {
      key = device::larger(key, numerics::order_key(values[i]));
    }
    const float top = numerics::float_of_key(platform::largest_of_lanes<kChains>(key));
    for (int i = lane(); i < count; i += kChains) values[i] = numerics::exp(values[i] - top);
    normalize(values, count);
  }

  // Leaves the biases in place of the keys, and zero keys up to a whole step of take_best.
  ISOBIT_DEVICE static void load(const Params& args, int64_t token, Token& own) {
    const int experts = static_cast<int>(args.experts);
    const bool aligned =
        device::is_aligned_for<float>(args.logits) && device::is_aligned_for<float>(args.bias);
    for (int step = 0; step < experts; step += kAtOnce * kChains) {
      const int first = step + lane();
      float logits[kAtOnce];
      uint32_t biases[kAtOnce] = {};
      ISOBIT_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int e = first + k * kChains < experts ? first + k * kChains : 0;
        if (args.bias != nullptr) biases[k] = device::read_array<uint32_t>(args.bias, e, aligned);
        logits[k] =
            device::read_float(args.logits, args.dtype, token * args.logits_stride + e, aligned);
      }
      ISOBIT_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int e = first + k * kChains;
        own.logits[e] = own.scores[e] = logits[k];
        own.keys[e] = e < experts ? biases[k] : 0;
      }
    }
  }

  ISOBIT_DEVICE static void score(const Params& args, Token& own) {
    const int experts = static_cast<int>(args.experts);
    if (args.score == ISOBIT_ROUTE_SIGMOID) {
      for (int e = lane(); e < experts; e += kChains) {
        own.scores[e] = numerics::sigmoid(own.logits[e]);
      }
    } else if (args.normalize == 0 || args.bias != nullptr) {
      softmax(own.scores, experts);
    }
    for (int e = lane(); e < experts; e += kChains) {
      own.keys[e] = numerics::order_key(
          args.bias == nullptr ? own.logits[e] : own.scores[e] + numerics::float_of(own.keys[e]));
    }
  }

  // Lanes go through their groups in different orders, which keeps them to different banks.
  ISOBIT_DEVICE static int staggered(int i, int size) {
    return size % kChains == 0 ? i ^ lane() : i;
  }

  ISOBIT_DEVICE static uint32_t group_key(const uint32_t* keys, int size, bool adds_two) {
    uint32_t best = 0;
    uint32_t second = 0;
    for (int i = 0; i < size; ++i) {
      const uint32_t key = keys[staggered(i, size)];
      second = device::larger(second, key < best ? key : best);
      best = device::larger(best, key);
    }
    if (!adds_two) return best;
    return numerics::order_key(numerics::float_of_key(best) + numerics::float_of_key(second));
  }

  // Here lane g owns group g.
  ISOBIT_DEVICE static void drop_groups(const Params& args, Token& own) {
    const int groups = static_cast<int>(args.groups);
    const int size = static_cast<int>(args.experts) / groups;
    const int first = lane() * size;
    __syncthreads();
    const uint32_t key =
        lane() < groups ? group_key(own.keys + first, size, args.bias != nullptr && size > 1) : 0;
    int ahead = 0;
    for (int group = 0; group < groups; ++group) {
      const uint32_t other = platform::shuffle<kChains>(key, group);
      ahead += other > key || (other == key && group < lane()) ? 1 : 0;
    }
    if (lane() < groups && ahead >= args.top_groups) {
      for (int i = 0; i < size; ++i) own.keys[first + staggered(i, size)] = 0;
    }
    __syncthreads();
  }

  // The best expert that is left. It is then out of the running.
  ISOBIT_DEVICE static int take_best(Token& own, int experts) {
    uint32_t key = 0;
    uint32_t own_best = 0;
    ISOBIT_NO_UNROLL
    for (int step = 0; step < experts; step += kAtOnce * kChains) {
      ISOBIT_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int e = step + k * kChains + lane();
        own_best = own.keys[e] > key ? e : own_best;
        key = device::larger(key, own.keys[e]);
      }
    }
    // Of the lanes that tie, the lowest id has the largest complement.
    const bool leads = key == platform::largest_of_lanes<kChains>(key);
    const auto best = static_cast<int>(~platform::largest_of_lanes<kChains>(leads ? ~own_best : 0));
    if (best % kChains == lane()) own.keys[best] = 0;
    return best;
  }

  ISOBIT_DEVICE static void run(const Params& args, Shared& shared) {
    Token& own = shared.tokens[threadIdx.x / kChains];
    const int64_t slot = int64_t{blockIdx.x} * kTokens + threadIdx.x / kChains;
    // A group with no token of its own repeats the last one, to reach the barriers.
    const bool writes = slot < args.tokens;
    const int64_t token = writes ? slot : args.tokens - 1;
    const int top_k = static_cast<int>(args.top_k);
    load(args, token, own);
    score(args, own);
    if (args.top_groups < args.groups) drop_groups(args, own);

    for (int j = 0; j < top_k; ++j) {
      const int best = take_best(own, static_cast<int>(args.experts));
      if (j % kChains == lane()) own.chosen[j] = static_cast<uint16_t>(best);
    }
    __syncthreads();

    // The weights take the place of whichever array they are not made from.
    const bool among_chosen = args.score == ISOBIT_ROUTE_SOFTMAX && args.normalize != 0;
    const float* source = among_chosen ? own.logits : own.scores;
    float* weights = among_chosen ? own.scores : own.logits;
    for (int j = lane(); j < top_k; j += kChains) weights[j] = source[own.chosen[j]];
    if (among_chosen) {
      softmax(weights, top_k);
    } else if (args.normalize != 0) {
      normalize(weights, top_k);
    }
    for (int j = lane(); j < top_k && writes; j += kChains) {
      store_unaligned(args.expert_ids, token * top_k + j, int32_t{own.chosen[j]});
      store_unaligned(args.weights, token * top_k + j,
                      numerics::F32::round(weights[j] * args.scale));
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::routing
