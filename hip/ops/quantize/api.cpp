// Argument checks and shape classes of lut_quantize.
#include <bit>

#include "ops/quantize/operators.h"
#include "ops/quantize/workspace.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

using Args = isobit_lut_quantize_args;
using NestArgs = isobit_lut_nest_scales_args;

void require_block_size(int64_t size, const char* name) {
  require(size >= 32 && size <= 4096 && std::has_single_bit(static_cast<uint64_t>(size)), name,
          " is ", size, "; it must be a power of two from 32 to 4096");
}

void require_workspace(const void* workspace, int64_t bytes, int64_t blocks) {
  require_pointer(workspace, "workspace");
  const int64_t needed = quantize::Workspace::bytes(blocks);
  require(bytes >= needed, "workspace_bytes is ", bytes, ", but ", blocks, " blocks need ", needed);
}

void check_attributes(const Args& args) {
  require(args.format >= ISOBIT_LUT_NF4 && args.format <= ISOBIT_LUT_TABLE_256, "format is ",
          args.format, "; it must be ISOBIT_LUT_NF4, _FP4, _TABLE_16 or _TABLE_256");
  require_float_type(args.dtype, "dtype");
  require_size(args.count, "count");
  require_block_size(args.block_size, "block_size");
}

void check_pointers(const Args& args, int64_t blocks) {
  require_pointer(args.x, "x");
  require_pointer(args.codes, "codes");
  require_pointer(args.absmax, "absmax");
  if (args.format >= ISOBIT_LUT_TABLE_16) {
    require_pointer(args.table, "table");
    require_workspace(args.workspace, args.workspace_bytes, blocks);
  } else {
    require(args.table == nullptr, "table is set, but format names a built-in one");
  }
  require(args.absmax_codes != nullptr ||
              (args.nested_absmax == nullptr && args.nested_offset == nullptr),
          "absmax_codes is null, but nested_absmax or nested_offset is set");
}

void check_nesting(const NestArgs& args) {
  require_size(args.blocks, "blocks");
  require_block_size(args.nested_block_size, "nested_block_size");
  if (args.blocks == 0) return;
  require_pointer(args.absmax, "absmax");
  require_pointer(args.absmax_codes, "absmax_codes");
  require_pointer(args.nested_table, "nested_table");
  require_pointer(args.nested_absmax, "nested_absmax");
  require_pointer(args.nested_offset, "nested_offset");
  require_workspace(args.workspace, args.workspace_bytes, args.blocks);
}

NestArgs nesting_of(const Args& args, int64_t blocks) {
  return {.absmax = args.absmax,
          .blocks = blocks,
          .absmax_codes = args.absmax_codes,
          .nested_table = args.nested_table,
          .nested_absmax = args.nested_absmax,
          .nested_block_size = args.nested_block_size,
          .nested_offset = args.nested_offset,
          .workspace = args.workspace,
          .workspace_bytes = args.workspace_bytes};
}

}  // namespace

int op::lut_quantize::shape_class(const Problem& problem) {
  enum { kBuiltin, kWideInput, kTable };
  if (problem.values.count == 0 || problem.values.table != nullptr) return kTable;
  return problem.values.dtype == ISOBIT_F32 ? kWideInput : kBuiltin;
}

}  // namespace isobit

isobit_status isobit_lut_quantize_workspace_bytes(int64_t blocks, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    require_size(blocks, "blocks");
    *bytes = quantize::Workspace::bytes(blocks);
  });
}

isobit_status isobit_lut_quantize(const isobit_context* context,
                                  const isobit_lut_quantize_args* args, isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const Args& given) {
    check_attributes(given);
    if (given.count == 0) return;
    const int64_t blocks = ceil_div(given.count, given.block_size);
    check_pointers(given, blocks);
    op::lut_quantize::Problem problem{given, {}};
    if (given.absmax_codes != nullptr) {
      problem.scales = nesting_of(given, blocks);
      check_nesting(problem.scales);
    }
    dispatch<op::lut_quantize>(on, problem, stream);
  });
}

isobit_status isobit_lut_nest_scales(const isobit_context* context,
                                     const isobit_lut_nest_scales_args* args,
                                     isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const NestArgs& given) {
    check_nesting(given);
    if (given.blocks > 0) dispatch<op::lut_quantize>(on, {{}, given}, stream);
  });
}
