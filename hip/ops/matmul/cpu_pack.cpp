// matmul_pack on the CPU, a tile of outputs at a time.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "ops/matmul/source.h"

namespace isobit::matmul {
namespace {

void pack_record(const Packing& packing, int64_t tile, int chunk, uint8_t* record) {
  const Weight& weight = packing.weight;
  const Source source(packing);
  const int64_t column = int64_t{chunk} * weight.chunk;
  const int64_t scale_size = scale_bytes(weight.coding);
  const int64_t count = std::min<int64_t>(kTileOutputs, weight.outputs - tile * kTileOutputs);
  std::memset(record, 0, record_bytes(weight.coding, weight.chunk));
  for (int64_t row = 0; row < count; ++row) {
    const int64_t output = tile * kTileOutputs + row;
    for (int first = 0; first < weight.chunk; first += 8) {
      store_unaligned(record, (row * weight.chunk + first) / 8,
                      source.word(output, column + first));
    }
    const uint32_t scale = source.scale(output, column);
    std::memcpy(record + code_bytes(weight.chunk) + row * scale_size, &scale, scale_size);
  }
}

}  // namespace
}  // namespace isobit::matmul

void isobit::op::matmul_pack::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace matmul;
  const DefaultFloatMode mode;
  const Weight& weight = problem.weight;
  auto* packed = static_cast<uint8_t*>(problem.args.packed);
  const bool custom = weight.format == ISOBIT_MATMUL_TABLE_16;
  store_unaligned(packed, 0, custom ? round_table(problem.args.table) : problem.header);
  if (weight.coding == Coding::kZeroPoint && problem.header.permuted == 0) {
    auto* order = reinterpret_cast<int32_t*>(packed + sizeof(Header));
    std::iota(order, order + weight.inputs(), 0);
  }
  threads.for_each_range(weight.tiles() * weight.chunks, 64, [&](int64_t begin, int64_t end) {
    for (int64_t record = begin; record < end; ++record) {
      const int64_t tile = record / weight.chunks;
      const auto chunk = static_cast<int>(record % weight.chunks);
      pack_record(problem, tile, chunk, packed + weight.record_offset(tile, chunk));
    }
  });
  std::fill(packed + weight.record_offset(weight.tiles(), 0), packed + weight.packed_bytes(), 0);
}
