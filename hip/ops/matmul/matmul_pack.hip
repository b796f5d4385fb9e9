// The packing kernel. It runs once for a weight, so it is simple: a thread makes whole words of the
// packed weight, in order, and finds each one's codes or scales for itself.
#include <algorithm>

#include "ops/matmul/source.h"
#include "runtime/launch.h"

namespace isobit {
namespace matmul {
inline namespace ISOBIT_TARGET {

struct PackKernel {
  static constexpr int kThreads = 256;
  static constexpr bool kWritesWeights = true;
  using Params = Packing;
  using Shared = platform::NoShared;

  // Outputs past the weight's end, and the spare records, are zeros.
  ISOBIT_DEVICE static uint32_t record_word(const Packing& packing, int64_t record, int word) {
    const Weight& weight = packing.weight;
    if (weight.chunks == 0) return 0;
    const Source source(packing);
    const int64_t first_output = record / weight.chunks * kTileOutputs;
    const int64_t first_column = record % weight.chunks * weight.chunk;
    const int code_words = code_bytes(weight.chunk) / 4;
    if (word < code_words) {
      const int64_t output = first_output + word * 8 / weight.chunk;
      if (output >= weight.outputs) return 0;
      return source.word(output, first_column + word * 8 % weight.chunk);
    }
    uint32_t made = 0;
    const int scales = 4 / scale_bytes(weight.coding);
    const int64_t output = first_output + int64_t{word - code_words} * scales;
    ISOBIT_NO_UNROLL
    for (int i = 0; i < scales && output + i < weight.outputs; ++i) {
      made |= source.scale(output + i, first_column) << (16 * i);
    }
    return made;
  }

  ISOBIT_DEVICE static void run(const Packing& packing, Shared& /*shared*/) {
    const Weight& weight = packing.weight;
    auto* words = static_cast<uint32_t*>(packing.args.packed);
    const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
    if (thread == 0) {
      // Not ?:, for which clang makes a copy in scratch memory.
      Header& header = *static_cast<Header*>(packing.args.packed);
      if (weight.format == ISOBIT_MATMUL_TABLE_16) {
        header = round_table(packing.args.table);
      } else {
        header = packing.header;
      }
    }
    constexpr int kHeaderWords = sizeof(Header) / 4;
    const int64_t records = weight.records_offset() / 4;
    const int size = record_bytes(weight.coding, weight.chunk) / 4;
    const int64_t end = weight.packed_bytes() / 4;
    for (int64_t i = kHeaderWords + thread; i < end; i += int64_t{gridDim.x} * kThreads) {
      if (i >= records) {
        words[i] =
            record_word(packing, (i - records) / size, static_cast<int>((i - records) % size));
      } else if (packing.header.permuted == 0) {
        words[i] = static_cast<uint32_t>(i - kHeaderWords);
      }
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace matmul

namespace {

void launch_pack(const Call& call, const matmul::Packing& packing) {
  using Kernel = matmul::PackKernel;
  constexpr int64_t kMostBlocks = 1 << 16;
  const int64_t blocks = ceil_div(packing.weight.packed_bytes(), 16 * Kernel::kThreads);
  platform::launch<op::matmul_pack, kGeneric, Kernel>(call, {std::min(blocks, kMostBlocks)},
                                                      packing);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(matmul_pack, launch_pack);

}  // namespace isobit
