#include "ops/matmul/weight.h"

#include "base/arguments.h"
#include "formats/lut_checks.h"

namespace isobit::matmul {
namespace {

Coding coding_of(isobit_matmul_format format) {
  require(format >= ISOBIT_MATMUL_NF4 && format <= ISOBIT_MATMUL_GGML_MXFP4, "weight.format is ",
          format, ", which is not an isobit_matmul_format");
  if (format <= ISOBIT_MATMUL_TABLE_16) return Coding::kWideTable;
  return format == ISOBIT_MATMUL_GPTQ ? Coding::kZeroPoint : Coding::kNarrowTable;
}

void check_block_size(Coding coding, int64_t size, int64_t inputs) {
  if (coding == Coding::kWideTable) {
    lut::require_block_size(size, "weight.block_size");
  } else if (coding == Coding::kNarrowTable) {
    require(size == 32, "weight.block_size is ", size, "; this format's blocks are 32");
  } else if (size == -1) {
    require(inputs % 64 == 0, "weight.inputs (K) is ", inputs,
            "; with one group it must be a multiple of 64");
    return;
  } else {
    require(size > 0 && size % 32 == 0, "weight.block_size is ", size,
            "; a group must be a multiple of 32, or -1 for one group");
  }
  require(inputs % size == 0, "weight.inputs (K) is ", inputs,
          ", which is not a multiple of the block size (", size, ")");
}

}  // namespace

void require_extent(int64_t value, const char* name, int bits) {
  require(value >= 0 && value <= int64_t{1} << bits, name, " is ", value,
          "; it must be from 0 to 2^", bits);
}

Weight read_weight(const isobit_matmul_weight* given) {
  const isobit_matmul_weight read = read_struct(given, "weight");
  const Coding coding = coding_of(read.format);
  require(read.reserved == 0, "weight.reserved must be zero");
  require_extent(read.outputs, "weight.outputs");
  require_extent(read.inputs, "weight.inputs", kInputBits);
  check_block_size(coding, read.block_size, read.inputs);
  const int32_t chunk = read.block_size == -1 || read.block_size % 64 == 0 ? 64 : 32;
  return {read.format,  coding,         chunk, static_cast<int32_t>(read.inputs / chunk),
          read.outputs, read.block_size};
}

void require_packed(const void* packed) {
  require_pointer(packed, "packed");
  require(is_aligned(packed, alignof(Header)), "packed is not aligned to 16 bytes");
}

}  // namespace isobit::matmul

isobit_status isobit_matmul_packed_bytes(const isobit_matmul_weight* weight, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    *bytes = matmul::read_weight(weight).packed_bytes();
  });
}
