// The arguments of lut_quantize, and of its nested part alone.
#include "runtime/description.h"

#include "ops/quantize/operators.h"
#include "ops/quantize/workspace.h"

namespace isobit {
namespace {

using QuantizeArgs = isobit_lut_quantize_args;
using NestArgs = isobit_lut_nest_scales_args;

int64_t blocks_of(const QuantizeArgs& args) { return ceil_div(args.count, args.block_size); }
int64_t blocks_of(const NestArgs& args) { return args.blocks; }

template <class Args>
int64_t workspace_bytes(const Args& args) {
  return quantize::Workspace::bytes(blocks_of(args));
}

template <class Args>
void describe_nesting(Layout& d, const std::string& blocks, const char* nested) {
  d.input(FIELD(nested_table), "f32", "256").flat().only_when(nested);
  d.output(FIELD(nested_absmax), "f32", concat("ceil_div(", blocks, ", nested_block_size)"))
      .only_when(nested);
  d.output(FIELD(nested_offset), "f32", concat("min(", blocks, ", 1)")).only_when(nested);
}

void describe_values(Description& d) {
  using Args = QuantizeArgs;
  d.choice(FIELD(format), {{"nf4", ISOBIT_LUT_NF4},
                           {"fp4", ISOBIT_LUT_FP4},
                           {"table_16", ISOBIT_LUT_TABLE_16},
                           {"table_256", ISOBIT_LUT_TABLE_256}});
  d.dtype(FIELD(dtype));
  d.extent(FIELD(count));
  d.number(FIELD(block_size)).within(32, 4096).power_of_two();
  d.input(FIELD(x), "dtype", "count").flat();
  d.input(FIELD(table), "f32", "16 if format == 'table_16' else 256")
      .flat()
      .only_when("format >= 'table_16'");
  d.rule("format >= 'table_16' or not table", "table is set, but format names a built-in one")
      .if_work();

  const std::string blocks = "ceil_div(count, block_size)";
  d.output(FIELD(codes), "u8", "count if format == 'table_256' else ceil_div(count, 2)");
  d.output(FIELD(absmax), "f32", blocks);
  d.output(FIELD(absmax_codes), "u8", blocks).optional();
  d.number(FIELD(nested_block_size))
      .within(32, 4096)
      .power_of_two()
      .only_when("absmax_codes")
      .if_work();
  describe_nesting<Args>(d, blocks, "absmax_codes");
  d.rule("absmax_codes or not (nested_absmax or nested_offset)",
         "absmax_codes is null, but nested_absmax or nested_offset is set")
      .if_work();
  // The scales are nested once x has been read.
  for (const char* late : {"absmax_codes", "nested_absmax", "nested_offset"}) {
    d.may_overlap(late, "x");
  }
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes<Args>)
      .only_when("format >= 'table_16' or absmax_codes");
  d.signature("x, format='nf4', block_size=64, table=None -> codes, absmax");
}

void describe_scales(Description& d) {
  using Args = NestArgs;
  d.extent(FIELD(blocks));
  d.number(FIELD(nested_block_size)).within(32, 4096).power_of_two();
  d.input(FIELD(absmax), "f32", "blocks").flat();
  d.output(FIELD(absmax_codes), "u8", "blocks");
  describe_nesting<Args>(d, "blocks", "1");
  d.workspace(FIELD(workspace), FIELD(workspace_bytes), workspace_bytes<Args>);
}

void run_values(const isobit_context& context, const QuantizeArgs& args, isobit_stream stream) {
  op::lut_quantize::Problem problem{args, {}};
  if (args.absmax_codes != nullptr) {
    problem.scales = {.absmax = args.absmax,
                      .blocks = blocks_of(args),
                      .absmax_codes = args.absmax_codes,
                      .nested_table = args.nested_table,
                      .nested_absmax = args.nested_absmax,
                      .nested_block_size = args.nested_block_size,
                      .nested_offset = args.nested_offset,
                      .workspace = args.workspace,
                      .workspace_bytes = args.workspace_bytes};
  }
  dispatch<op::lut_quantize>(context, problem, stream);
}

void run_scales(const isobit_context& context, const NestArgs& args, isobit_stream stream) {
  dispatch<op::lut_quantize>(context, {{}, args}, stream);
}

}  // namespace

void describe_quantize(Registry& registry) {
  describe_values(registry.add<op::lut_quantize>(run_values));
  describe_scales(registry.add<op::lut_quantize>(run_scales, "lut_nest_scales"));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(lut_quantize);
ISOBIT_DEFINE_CALL(lut_nest_scales);
