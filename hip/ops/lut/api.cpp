// Argument checks and shape classes of the LUT family.
#include "formats/lut_checks.h"
#include "ops/lut/operators.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

using Args = isobit_lut_dequantize_args;

void check_attributes(const Args& args) {
  require(args.format >= ISOBIT_LUT_NF4 && args.format <= ISOBIT_LUT_INT8_ROWS, "format is ",
          args.format, ", which is not an isobit_lut_format");
  require_float_type(args.dtype, "dtype");
  require(args.reserved == 0, "reserved must be zero");
  require_size(args.first, "first");
  require_size(args.count, "count");
  if (args.format == ISOBIT_LUT_INT8_ROWS) {
    require(args.block_size > 0 || args.count == 0, "block_size is ", args.block_size,
            "; for int8 rows it is the number of columns");
    require(args.absmax_codes == nullptr, "absmax_codes is set, but int8 rows have plain scales");
  } else {
    lut::require_block_size(args.block_size, "block_size");
  }
}

void check_pointers(const Args& args) {
  require_pointer(args.codes, "codes");
  require_pointer(args.out, "out");
  lut::require_table_and_scales(
      args, args.format == ISOBIT_LUT_TABLE_16 || args.format == ISOBIT_LUT_TABLE_256);
}

}  // namespace

int op::lut_dequantize::shape_class(const Problem& problem) {
  enum { kSmall, kMedium, kLarge, kNested, kWideOutput, kBytes };
  if (problem.format >= ISOBIT_LUT_TABLE_256) return kBytes;
  if (problem.count < (1 << 22)) return kSmall;
  if (problem.dtype == ISOBIT_F32) return kWideOutput;
  if (problem.absmax_codes != nullptr) return kNested;
  return problem.count < (1 << 25) ? kMedium : kLarge;
}

}  // namespace isobit

isobit_status isobit_lut_dequantize(const isobit_context* context,
                                    const isobit_lut_dequantize_args* args, isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const Args& given) {
    check_attributes(given);
    if (given.count == 0) return;
    check_pointers(given);
    dispatch<op::lut_dequantize>(on, given, stream);
  });
}
