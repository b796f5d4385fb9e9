// From a case's tensors to the arguments of lut_quantize.
#include "operators/quantize/adapters.h"

#include "base/arguments.h"
#include "isobit/quantize.hpp"
#include "numerics/indexing.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/quantize/digests.inc"
};

// The library checks the rest, once the outputs have sizes.
int64_t divisor(const Case& given, const std::string& name, std::optional<int64_t> otherwise = {}) {
  const int64_t value = given.integer(name, otherwise);
  require(value > 0 && value <= kMaxElements, "attribute '", name, "' is ", value,
          "; it must be a power of two from 32 to 4096");
  return value;
}

// Both argument structs have these fields.
template <class Args>
void bind_nesting(Frame& frame, int64_t blocks, Args& args) {
  const Case& given = frame.given();
  args.nested_block_size = divisor(given, "nested_blocksize", 256);
  if (given.has_tensor("nested_table")) {
    given.expect_elements("nested_table", "F32", 256);
    args.nested_table = frame.input<float>("nested_table");
  } else {
    args.nested_table = frame.input<float>("nested_table", dynamic_table());
  }
  args.absmax_codes = frame.output<uint8_t>("absmax_code", "U8", {blocks});
  args.nested_absmax =
      frame.output<float>("nested_absmax", "F32", {ceil_div(blocks, args.nested_block_size)});
  args.nested_offset = frame.output<float>("nested_offset", "F32", {blocks > 0 ? 1 : 0});
}

template <class Args>
void bind_workspace(Frame& frame, int64_t blocks, Args& args) {
  args.workspace_bytes = lut_quantize_workspace_bytes(blocks);
  args.workspace = frame.workspace(args.workspace_bytes);
}

Invoke bind_nest_scales(Frame& frame) {
  isobit_lut_nest_scales_args args{};
  args.blocks = frame.given().tensor("absmax").count();
  frame.given().expect_elements("absmax", "F32", args.blocks);
  args.absmax = frame.input<float>("absmax");
  bind_nesting(frame, args.blocks, args);
  bind_workspace(frame, args.blocks, args);
  return [args](const Context& context, isobit_stream stream) {
    lut_nest_scales(context, args, stream);
  };
}

Invoke bind_lut_quantize(Frame& frame) {
  const Case& given = frame.given();
  if (given.has_tensor("absmax") && !given.has_tensor("x")) return bind_nest_scales(frame);
  const Tensor& x = given.tensor("x");
  isobit_lut_quantize_args args{};
  args.format = lut_format_of(given);
  args.dtype = given.float_type_of("x");
  args.x = frame.input("x");
  args.count = x.count();
  args.block_size = divisor(given, "block_size");
  args.table = frame.input<float>("table");

  const int64_t blocks = ceil_div(args.count, args.block_size);
  const int64_t bytes = args.format == ISOBIT_LUT_TABLE_256 ? args.count : ceil_div(args.count, 2);
  args.codes = frame.output("codes", "U8", {bytes});
  args.absmax = frame.output<float>("absmax", "F32", {blocks});
  const bool nested = given.has_attribute("nested_blocksize") || given.has_tensor("nested_table");
  if (nested) bind_nesting(frame, blocks, args);
  if (nested || given.has_tensor("table")) bind_workspace(frame, blocks, args);
  return
      [args](const Context& context, isobit_stream stream) { lut_quantize(context, args, stream); };
}

}  // namespace

Tensor dynamic_table() {
  const float* entries = isobit_lut_dynamic_table();
  return Tensor::of<float>("F32", {256}, {entries, entries + 256});
}

void add_quantize_adapters(std::vector<Adapter>& list) {
  list.push_back({"lut_quantize", bind_lut_quantize, quantize_conformance_cases, kDigests,
                  quantize_workloads});
}

}  // namespace isobit::tools
