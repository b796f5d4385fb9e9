// The LUT family on the CPU. It shares the tables and the rounding with the kernels, nothing else.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/thread_pool.h"
#include "cpu/transpose.h"
#include "numerics/scale_formats.h"
#include "ops/lut/cpu_sources.h"
#include "ops/lut/operators.h"

#define ISOBIT_VECTOR_CODE "ops/lut/cpu_decode.h"
#include "cpu/each_target.h"

namespace isobit {
namespace lut {

template <class Out, class Source>
auto decoder() {
  return ISOBIT_FOR_CPU_TARGET(decode<Out, Source>);
}

template <class Out>
auto integer_decoder() {
  return ISOBIT_FOR_CPU_TARGET(decode_integers<Out>);
}

}  // namespace lut

namespace {

using namespace lut::cpu;

constexpr int64_t kGrain = 1 << 17;

template <class Source, class Problem>
void write_range(ThreadPool& threads, const Source& source, int64_t first, int64_t count,
                 const Problem& problem) {
  numerics::with_float_format(problem.dtype, [&]<class Out>(Out) {
    const auto decode = lut::decoder<Out, Source>();
    threads.for_each_range(count, kGrain, [&](int64_t begin, int64_t end) {
      decode(source, first + begin, first + end,
             static_cast<uint8_t*>(problem.out) + begin * sizeof(typename Out::Bits));
    });
  });
}

// Decodes one square at a time into the cache, then writes its columns as lines.
template <class Out>
void write_transposed(ThreadPool& threads, const Mxfp4& source,
                      const isobit_mxfp4_dequantize_args& args) {
  constexpr int64_t kSize = sizeof(typename Out::Bits);
  constexpr int64_t kSide = kSquareBytes / kSize;
  const int64_t down = ceil_div(args.rows, kSide);
  const int64_t squares = down * ceil_div(args.columns, kSide);
  const auto decode = lut::decoder<Out, Mxfp4>();
  const auto write_squares = [&](int64_t begin, int64_t end) {
    alignas(64) char buffer[kBufferBytes] = {};
    for (int64_t index = begin; index < end; ++index) {
      const int64_t matrix = index / squares * args.rows * args.columns;
      const int64_t row = index % down * kSide;
      const int64_t column = index % squares / down * kSide;
      const int64_t height = std::min(kSide, args.rows - row);
      const int64_t width = std::min(kSide, args.columns - column);
      char* out = static_cast<char*>(args.out) + (matrix + column * args.rows + row) * kSize;
      const int64_t corner = matrix + row * args.columns + column;
      // Both sides go in strides that the processor's own prefetcher does not follow.
      for (int64_t r = 0; r < height; ++r) {
        __builtin_prefetch(source.byte_of(corner + r * args.columns));
        __builtin_prefetch(source.byte_of(corner + r * args.columns + width - 1));
        __builtin_prefetch(source.scales + (corner + r * args.columns) / 32);
      }
      for (int64_t r = 0; r < height; ++r) {
        for (int64_t byte = 0; r < width && byte < height * kSize; byte += 64) {
          __builtin_prefetch(out + r * args.rows * kSize + byte, 1);
        }
        const int64_t first = corner + r * args.columns;
        decode(source, first, first + width, buffer + r * kBufferRowBytes);
      }
      transpose<typename Out::Bits>(buffer, height, width, out, args.rows * kSize);
    }
  };
  threads.for_each_range(args.matrices * squares, 2 * kGrain / (kSide * kSide), write_squares);
}

void write_integers(ThreadPool& threads, const isobit_ggml_dequantize_args& args) {
  numerics::with_float_format(args.dtype, [&]<class Out>(Out) {
    const auto decode = lut::integer_decoder<Out>();
    threads.for_each_range(args.count, kGrain,
                           [&](int64_t begin, int64_t end) { decode(args, begin, end); });
  });
}

const float* builtin(lut::BuiltinTable table) { return lut::kBuiltinTables.entries[table]; }

}  // namespace

void op::lut_dequantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  std::array<float, 256> aligned_table{};
  const float* table = builtin(lut::builtin_table(problem.format));
  if (problem.table != nullptr) {
    const size_t entries = problem.format == ISOBIT_LUT_TABLE_16 ? 16 : 256;
    std::memcpy(aligned_table.data(), static_cast<const void*>(problem.table), 4 * entries);
    table = aligned_table.data();
  }
  const auto write = [&]<Packing kHow>(Codes<kHow> /*packing*/) {
    write_range(threads, Bitsandbytes<kHow>{{table, problem.codes, problem.block_size}, problem},
                problem.first, problem.count, problem);
  };
  if (problem.format == ISOBIT_LUT_INT8_ROWS) {
    write(Codes<Packing::kInt8>{});
  } else if (problem.format == ISOBIT_LUT_TABLE_256) {
    write(Codes<Packing::kBytes>{});
  } else {
    write(Codes<Packing::kHighNibbleFirst>{});
  }
}

void op::ggml_dequantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  if (ggml::has_integers(problem.type)) return write_integers(threads, problem);
  const Ggml source{builtin(lut::ggml_table(problem.type)), problem.blocks, 32,
                    problem.type == ISOBIT_GGML_MXFP4 ? 17 : 18};
  write_range(threads, source, problem.first, problem.count, problem);
}

void op::mxfp4_dequantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const Mxfp4 source{{builtin(lut::kTwiceE2m1), problem.codes, 32}, problem.scales};
  if (problem.transpose == 0) {
    write_range(threads, source, 0, problem.matrices * problem.rows * problem.columns, problem);
    return;
  }
  numerics::with_float_format(
      problem.dtype, [&]<class Out>(Out) { write_transposed<Out>(threads, source, problem); });
}

void op::nvfp4_dequantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  // Through the pool, which sets the floating-point mode.
  std::array<float, 256> scale_of_byte{};
  threads.for_each_range(256, 256, [&](int64_t begin, int64_t end) {
    const auto tensor = load_unaligned<float>(problem.tensor_scale, 0);
    for (int64_t byte = begin; byte < end; ++byte) {
      const float block = numerics::widen_e4m3(static_cast<uint8_t>(byte));
      scale_of_byte[byte] =
          problem.scaling == ISOBIT_NVFP4_DIVIDE ? block / tensor : block * tensor;
    }
  });
  const Nvfp4 source{
      {builtin(lut::kE2m1), problem.codes, 16}, problem.scales, scale_of_byte.data()};
  write_range(threads, source, problem.first, problem.count, problem);
}

}  // namespace isobit
