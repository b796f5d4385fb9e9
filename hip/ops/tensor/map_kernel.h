// Every operator that is a Map. A thread has one item: a run of eight elements if all such runs are
// aligned vectors, and otherwise one element. It finds its item before its turn comes.
#pragma once

#include <cstdint>

#include "device/runs.h"
#include "numerics/divider.h"
#include "ops/tensor/elements.h"
#include "ops/tensor/operators.h"
#include "runtime/launch.h"

namespace isobit::tensor {
inline namespace ISOBIT_TARGET {

using numerics::Rows;

// A word that is one NaN, or two.
ISOBIT_DEVICE uint32_t nan_word(isobit_dtype dtype) {
  return dtype == ISOBIT_F32 ? numerics::F32::kNaN : numerics::F16::kNaN * 0x10001U;
}

struct ElementItem {
  static constexpr int kSize = 1;
  static constexpr int kThreads = 256;
  using Bits = uint32_t;
  using Values = device::Floats<1>;

  ISOBIT_DEVICE static Bits filled(uint32_t word) { return word; }
  ISOBIT_DEVICE static Bits fetch(const Rows& rows, int64_t at) { return fetch_element(rows, at); }
  ISOBIT_DEVICE static Values widen(Bits bits, isobit_dtype dtype) {
    return {{widen_element(bits, dtype)}};
  }
  ISOBIT_DEVICE static Bits round(Values values, isobit_dtype dtype) {
    return round_element(values.at[0], dtype);
  }
  ISOBIT_DEVICE static void store(const Rows& rows, int64_t at, Bits bits) {
    store_element(rows, at, bits);
  }
};

struct RunItem {
  static constexpr int kSize = device::kRun;
  static constexpr int kThreads = 128;
  using Bits = device::RunBits;
  using Values = device::Run;

  ISOBIT_DEVICE static Bits filled(uint32_t word) {
    return {{{word, word, word, word}}, {{word, word, word, word}}};
  }
  ISOBIT_DEVICE static Bits fetch(const Rows& rows, int64_t at) {
    return device::fetch_run<true>(rows, at, kSize);
  }
  ISOBIT_DEVICE static Values widen(const Bits& bits, isobit_dtype dtype) {
    return device::widen_run(bits, dtype);
  }
  ISOBIT_DEVICE static Bits round(const Values& values, isobit_dtype dtype) {
    return device::round_run(values, dtype);
  }
  ISOBIT_DEVICE static void store(const Rows& rows, int64_t at, const Bits& bits) {
    device::store_run<true>(rows, at, kSize, bits);
  }
};

template <class Item>
struct MapKernel {
  static constexpr int kThreads = Item::kThreads;
  static constexpr bool kTakesOwnTurn = true;
  using Users = SharedBy<Use<op::copy, kGenericAlone>, Use<op::gather_rows, kGenericAlone>,
                         Use<op::scatter_rows, kGenericAlone>, Use<op::arithmetic, kGenericAlone>,
                         Use<op::clamp, kGenericAlone>>;
  using Shared = platform::NoShared;
  using Bits = typename Item::Bits;
  using Values = typename Item::Values;

  struct Params {
    Map map;  // Its count and its innermost dimension are in items.
    Divider sizes[kMostRank];
  };

  ISOBIT_DEVICE static void warm_up(const Params& /*params*/) {
    platform::let_next_kernel_warm_up();
  }

  ISOBIT_DEVICE static Offsets locate(const Params& params, int32_t item) {
    Offsets at{};
    ISOBIT_UNROLL
    for (int d = 0; d < kMostRank; ++d) {
      if (d > 0 && d >= params.map.rank) break;
      at.advance(params.map.dimensions[d].strides,
                 static_cast<uint32_t>(params.sizes[d].remainder(item)));
      item = params.sizes[d].quotient(item);
    }
    return at;
  }

  // One element may serve a whole run.
  ISOBIT_DEVICE static Bits fetch_other(const Map& map, int64_t at) {
    if (Item::kSize == 1 || map.dimensions[0].strides.other != 0) return Item::fetch(map.other, at);
    const uint32_t bits = fetch_element(map.other, at);
    return Item::filled(map.other.dtype == ISOBIT_F32 ? bits : bits * 0x10001U);
  }

  template <class Function>
  ISOBIT_DEVICE static void change(Values& x, const Values& other, const Function& function) {
    ISOBIT_UNROLL
    for (int k = 0; k < Item::kSize; ++k) x.at[k] = function(x.at[k], other.at[k]);
  }

  ISOBIT_DEVICE static Bits result(const Map& map, const Bits& x_bits, const Bits& other_bits) {
    if (map.copies_bits()) return x_bits;
    Values x = Item::widen(x_bits, map.x.dtype);
    if (map.is_arithmetic()) {
      const Values other = Item::widen(other_bits, map.other.dtype);
      if (map.step == Step::kAdd) {
        change(x, other, [](float a, float b) { return a + b; });
      } else if (map.step == Step::kSubtract) {
        change(x, other, [](float a, float b) { return a - b; });
      } else if (map.step == Step::kMultiply) {
        change(x, other, [](float a, float b) { return a * b; });
      } else {
        change(x, other, [](float a, float b) { return a / b; });
      }
    } else if (map.step == Step::kClamp) {
      const float low = map.low;
      const float high = map.high;
      change(x, x, [&](float a, float) { return a < low ? low : a > high ? high : a; });
    }
    return Item::round(x, map.y.dtype);
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    const Map& map = params.map;
    const auto item = static_cast<int32_t>(blockIdx.x * kThreads + threadIdx.x);
    Offsets at = locate(params, item);
    platform::take_turn();
    if (item >= map.count) return;

    // Only a gather's row has to wait for its id.
    Bits x = Item::filled(nan_word(map.x.dtype));
    Bits other{};
    if (map.step != Step::kGather) x = Item::fetch(map.x, at.x);
    if (map.is_arithmetic()) other = fetch_other(map, at.other);
    if (map.has_ids()) {
      const int64_t id = map.id_at(at.other);
      if (map.step == Step::kScatter) {
        if (id < 0) return;
        at.y += id * map.y.stride;
      } else if (id >= 0) {
        x = Item::fetch(map.x, at.x + id * map.x.stride);
      }
    }
    Item::store(map.y, at.y, result(map, x, other));
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::tensor
