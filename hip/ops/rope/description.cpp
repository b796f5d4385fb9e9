// The arguments of `rope`.
#include "runtime/description.h"

#include "formats/rows_description.h"
#include "isobit/rope.h"
#include "ops/rope/operators.h"

namespace isobit {
namespace {

void run_rope(const isobit_context& context, const isobit_rope_args& args, isobit_stream stream) {
  using numerics::Rows;
  dispatch<op::rope>(context,
                     {.x = {Rows::of(args.x, args.dtype, args.x_token_stride), args.x_head_stride},
                      .y = {Rows::of(args.y, args.dtype, args.y_token_stride), args.y_head_stride},
                      .positions = args.positions,
                      .inv_freq = args.inv_freq,
                      .positions_dtype = args.positions_dtype,
                      .tokens = static_cast<int32_t>(args.tokens),
                      .heads = static_cast<int32_t>(args.heads),
                      .width = static_cast<int32_t>(args.width),
                      .pairs = static_cast<int32_t>(args.pairs),
                      .gain = args.gain,
                      .interleaved = args.layout == ISOBIT_ROPE_INTERLEAVED},
                     stream);
}

}  // namespace

void describe_rope(Registry& registry) {
  using Args = isobit_rope_args;
  Description& d = registry.add<op::rope>(run_rope);
  d.extent(FIELD(tokens), kMostChunks);
  d.extent(FIELD(heads), 1 << 14);
  d.extent(FIELD(width), rotary::kMostWidth);
  d.extent(FIELD(pairs), rotary::kMostWidth / 2);
  limit_chunks(d, "tokens * heads", "width");
  d.rule("2 * pairs <= width", "inv_freq has {pairs} pairs, but a head has only {width} elements");
  d.choice(FIELD(layout), {{"half", ISOBIT_ROPE_HALF}, {"interleaved", ISOBIT_ROPE_INTERLEAVED}});
  d.number(FIELD(gain));
  d.dtype(FIELD(dtype));
  const char* shape = "*tokens, heads, width";
  d.input(FIELD(x), "dtype", shape).strided({FIELD(x_token_stride), FIELD(x_head_stride)});
  require_aligned_to_elements(d, "x", "dtype");
  d.dtype(FIELD(positions_dtype), "i32 i64");
  d.input(FIELD(positions), "positions_dtype", "*tokens");
  require_aligned_indices(d, "positions");
  d.input(FIELD(inv_freq), "f32", "pairs").aligned(4);
  d.output(FIELD(y), "dtype", shape).strided({FIELD(y_token_stride), FIELD(y_head_stride)});
  require_aligned_to_elements(d, "y", "dtype");
  d.may_be("y", "x");
  d.signature("x, positions, inv_freq, layout='half', gain=1.0 -> y");
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(rope);
