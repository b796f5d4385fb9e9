// softmax and sum_rows. A row has 32 lanes, and lane i has chain i of its sum: the columns i,
// i + 32 and so on. No lane touches another's columns, so y may be x.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "numerics/exp.h"
#include "numerics/order.h"
#include "ops/tensor/elements.h"
#include "ops/tensor/operators.h"
#include "runtime/launch.h"

namespace isobit::tensor {
inline namespace ISOBIT_TARGET {

template <class Args>
struct RowKernel {
  static constexpr int kThreads = 128;
  static constexpr int kRows = kThreads / kChains;
  // The elements that a lane works on together, and the columns that those cover.
  static constexpr int kGroup = 4;
  static constexpr int kPiece = kGroup * kChains;
  using Params = Args;
  using Shared = platform::NoShared;

  // A lane's part of the piece of its row that starts at the column `first`.
  struct Piece {
    int32_t first;
    float at[kGroup];
  };

  ISOBIT_DEVICE static void warm_up(const Params& /*args*/) { platform::let_next_kernel_warm_up(); }

  ISOBIT_DEVICE static int32_t own_row() { return blockIdx.x * kRows + threadIdx.x / kChains; }
  ISOBIT_DEVICE static int32_t column(const Piece& piece, int k) {
    return piece.first + k * kChains + threadIdx.x % kChains;
  }
  // Lanes that have no row still take part in the sums of lanes.
  ISOBIT_DEVICE static bool exists(const Args& args, const Piece& piece, int k) {
    return own_row() < static_cast<int32_t>(args.rows) &&
           column(piece, k) < static_cast<int32_t>(args.width);
  }

  // Its bits, with zeros for the elements that do not exist.
  ISOBIT_DEVICE static Piece fetch(const Args& args, int32_t first) {
    const numerics::Rows x{const_cast<void*>(args.x), args.x_stride, args.x_dtype};
    Piece piece{first};
    ISOBIT_UNROLL
    for (int k = 0; k < kGroup; ++k) {
      if (!exists(args, piece, k)) continue;
      piece.at[k] = numerics::float_of(fetch_element(x, own_row() * x.stride + column(piece, k)));
    }
    return piece;
  }

  ISOBIT_DEVICE static Piece widened(const Args& args, Piece piece) {
    if (args.x_dtype == ISOBIT_F32) return piece;
    ISOBIT_UNROLL
    for (float& value : piece.at) value = widen_element(numerics::bits_of(value), args.x_dtype);
    return piece;
  }

  // No chain is ever -0, so the zeros after a row's end change none.
  ISOBIT_DEVICE static void add_to(float& sum, const Piece& piece) {
    ISOBIT_UNROLL
    for (const float term : piece.at) sum += term;
  }
};

struct SumKernel : RowKernel<isobit_sum_rows_args> {
  ISOBIT_DEVICE static void run(const Params& args, Shared& /*shared*/) {
    float sum = 0;
    for (int32_t first = 0; first < args.width; first += kPiece) {
      add_to(sum, widened(args, fetch(args, first)));
    }
    sum = device::sum_lanes<kChains>(sum);
    if (own_row() >= args.rows || threadIdx.x % kChains != 0) return;
    store_element({args.y, 0, args.y_dtype}, own_row(), round_element(sum, args.y_dtype));
  }
};

// A row's first pieces stay in registers, and the rest are read three times.
struct SoftmaxKernel : RowKernel<isobit_softmax_args> {
  static constexpr int kHeld = 4;
  static constexpr int kMinBlocks = 4;  // Left to itself, ptxas spills to save registers.

  ISOBIT_DEVICE static void take_largest(uint32_t& key, const Params& args, const Piece& x) {
    ISOBIT_UNROLL
    for (int k = 0; k < kGroup; ++k) {
      key = device::larger(key, exists(args, x, k) ? numerics::order_key(x.at[k] * args.scale) : 0);
    }
  }

  ISOBIT_DEVICE static Piece raised(const Params& args, Piece x, float largest) {
    ISOBIT_UNROLL
    for (int k = 0; k < kGroup; ++k) {
      const float power = numerics::exp(x.at[k] * args.scale - largest);
      x.at[k] = exists(args, x, k) ? power : 0;
    }
    return x;
  }

  ISOBIT_DEVICE static void write(const Params& args, const Piece& powers, float sum) {
    const numerics::Rows y{args.y, args.y_stride, args.y_dtype};
    ISOBIT_UNROLL
    for (int k = 0; k < kGroup; ++k) {
      if (!exists(args, powers, k)) continue;
      store_element(y, own_row() * y.stride + column(powers, k),
                    round_element(powers.at[k] / sum, y.dtype));
    }
  }

  ISOBIT_DEVICE static void run(const Params& args, Shared& /*shared*/) {
    const auto width = static_cast<int32_t>(args.width);
    Piece held[kHeld] = {};
    const auto for_each_held = [&](const auto& step) {
      ISOBIT_UNROLL
      for (int p = 0; p < kHeld; ++p) {
        if (p * kPiece < width) step(held[p], p * kPiece);
      }
    };
    const auto for_each_later = [&](const auto& step) {
      for (int32_t first = kHeld * kPiece; first < width; first += kPiece) {
        step(widened(args, fetch(args, first)));
      }
    };
    for_each_held([&](Piece& x, int32_t first) { x = fetch(args, first); });

    uint32_t key = 0;
    for_each_held([&](Piece& x, int32_t) { take_largest(key, args, x = widened(args, x)); });
    for_each_later([&](const Piece& x) { take_largest(key, args, x); });
    const float largest = numerics::float_of_key(device::max_lanes<kChains>(key));

    float sum = 0;
    for_each_held([&](Piece& x, int32_t) { add_to(sum, x = raised(args, x, largest)); });
    for_each_later([&](const Piece& x) { add_to(sum, raised(args, x, largest)); });
    sum = device::sum_lanes<kChains>(sum);

    for_each_held([&](const Piece& powers, int32_t) { write(args, powers, sum); });
    for_each_later([&](const Piece& x) { write(args, raised(args, x, largest), sum); });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::tensor
