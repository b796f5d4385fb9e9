// The arguments of `activation` and the small steps.
#include "runtime/description.h"

#include "formats/rows_description.h"
#include "ops/elementwise/operators.h"

namespace isobit {
namespace {

using elementwise::Function;
using elementwise::Map;
using numerics::Rows;

constexpr int64_t kMostWidth = 1 << 29;

template <class Args>
Map map_of(Function function, const Args& args, Rows x, float factor) {
  return {.function = function,
          .rows = static_cast<int32_t>(args.rows),
          .width = static_cast<int32_t>(args.width),
          .x = x,
          .y = Rows::of(args.y, args.y_dtype, args.y_stride),
          .factor = factor};
}

template <class Args>
Rows x_of(const Args& args) {
  return Rows::of(args.x, args.x_dtype, args.x_stride);
}

// Dense rows become one, so that narrow ones fill their chunks and odd ones stay aligned.
Map joined(Map work) {
  const int64_t total = int64_t{work.rows} * work.width;
  const int64_t pitch = work.interleaved ? 2 * work.width : work.width;
  const bool dense = work.x.stride == pitch && work.y.stride == work.width &&
                     (!work.other.is_present() || work.other.stride == pitch);
  if (!dense || total > kMostWidth || work.rounded.is_wanted()) return work;
  work.rows = 1;
  work.width = static_cast<int32_t>(total);
  work.x.stride = work.other.stride = work.y.stride = 0;
  return work;
}

void run_activation(const isobit_context& context, const isobit_activation_args& args,
                    isobit_stream stream) {
  Map work = map_of(static_cast<Function>(args.kind), args, x_of(args), 1);
  work.interleaved = args.interleaved != 0;
  work.other = work.interleaved ? work.x : Rows::of(args.up, args.up_dtype, args.up_stride);
  work.rounded = linear::RoundedOutput::at(args.rounded, args.rows, args.width, args.precision);
  dispatch<op::activation>(context, joined(work), stream);
}

void run_embedding(const isobit_context& context, const isobit_embedding_args& args,
                   isobit_stream stream) {
  Map work = map_of(Function::kMultiply, args,
                    Rows::of(args.table, args.table_dtype, args.table_stride), args.scale);
  work.ids = args.ids;
  work.ids_dtype = args.ids_dtype;
  work.vocabulary = args.vocabulary;
  dispatch<op::embedding>(context, work, stream);
}

void run_add(const isobit_context& context, const isobit_add_args& args, isobit_stream stream) {
  Map work = map_of(Function::kAdd, args, x_of(args), args.factor);
  work.other = Rows::of(args.other, args.other_dtype, args.other_stride);
  dispatch<op::add>(context, joined(work), stream);
}

void run_multiply(const isobit_context& context, const isobit_multiply_args& args,
                  isobit_stream stream) {
  const Map work = map_of(Function::kMultiply, args, x_of(args), args.factor);
  dispatch<op::multiply>(context, joined(work), stream);
}

void run_soft_cap(const isobit_context& context, const isobit_soft_cap_args& args,
                  isobit_stream stream) {
  const Map work = map_of(Function::kSoftCap, args, x_of(args), args.cap);
  dispatch<op::soft_cap>(context, joined(work), stream);
}

template <class Args>
void describe_sizes(Layout& d) {
  d.extent(FIELD(rows), kMostChunks);
  d.extent(FIELD(width), kMostWidth);
  limit_chunks(d, "rows", "width");
}

template <class Args>
void describe_x(Layout& d, const char* shape = "*rows, width") {
  describe_sizes<Args>(d);
  d.dtype(FIELD(x_dtype));
  d.input(FIELD(x), "x_dtype", shape).strided({FIELD(x_stride)});
  require_aligned_to_elements(d, "x", "x_dtype");
  allow_in_place(d, "y", "x");
}

template <class Args>
void describe_y(Layout& d) {
  d.dtype(FIELD(y_dtype));
  d.output(FIELD(y), "y_dtype", "*rows, width").strided({FIELD(y_stride)});
  require_aligned_to_elements(d, "y", "y_dtype");
}

void describe_activation(Description& d) {
  using Args = isobit_activation_args;
  d.choice(FIELD(kind), {{"silu", ISOBIT_ACTIVATION_SILU},
                         {"gelu", ISOBIT_ACTIVATION_GELU},
                         {"gelu_tanh", ISOBIT_ACTIVATION_GELU_TANH},
                         {"relu2", ISOBIT_ACTIVATION_RELU2},
                         {"swiglu_oai", ISOBIT_ACTIVATION_SWIGLU_OAI}});
  d.flag(FIELD(interleaved));
  describe_x<Args>(d, "*rows, width * (1 + interleaved)");
  d.dtype(FIELD(up_dtype)).only_when("up");
  d.input(FIELD(up), "up_dtype", "*rows, width").strided({FIELD(up_stride)}).optional();
  require_aligned_to_elements(d, "up", "up_dtype");
  d.rule("not interleaved or not up", "up is set, but an interleaved x holds it already");
  d.rule("not interleaved or not y or y != x", "y is x, which is interleaved").if_work();
  describe_y_and_rounded<Args>(d, "width");
  allow_in_place(d, "y", "up");
}

void describe_embedding(Description& d) {
  using Args = isobit_embedding_args;
  describe_sizes<Args>(d);
  d.extent(FIELD(vocabulary));
  d.number(FIELD(scale));
  d.dtype(FIELD(ids_dtype), "i32 i64");
  d.input(FIELD(ids), "ids_dtype", "*rows");
  require_aligned_indices(d, "ids");
  d.dtype(FIELD(table_dtype));
  d.input(FIELD(table), "table_dtype", "vocabulary, width").strided({FIELD(table_stride)});
  require_aligned_to_elements(d, "table", "table_dtype");
  describe_y<Args>(d);
}

void describe_add(Description& d) {
  using Args = isobit_add_args;
  describe_x<Args>(d);
  d.number(FIELD(factor));
  d.dtype(FIELD(other_dtype));
  d.input(FIELD(other), "other_dtype", "*rows, width").strided({FIELD(other_stride)});
  require_aligned_to_elements(d, "other", "other_dtype");
  describe_y<Args>(d);
  allow_in_place(d, "y", "other");
}

void describe_multiply(Description& d) {
  using Args = isobit_multiply_args;
  describe_x<Args>(d);
  d.number(FIELD(factor));
  d.reserved(FIELD(reserved));
  describe_y<Args>(d);
}

// By its bits, which no floating-point mode affects.
void check_cap(const isobit_context& /*context*/, const isobit_soft_cap_args& args) {
  using numerics::bits_of;
  require(bits_of(args.cap) >= bits_of(0x1p-126F) && bits_of(args.cap) <= bits_of(0x1p126F),
          "cap must be from 2^-126 to 2^126");
}

void describe_soft_cap(Description& d) {
  using Args = isobit_soft_cap_args;
  describe_x<Args>(d);
  d.number(FIELD(cap));
  d.reserved(FIELD(reserved));
  describe_y<Args>(d);
  d.also_check(check_cap);
}

}  // namespace

void describe_elementwise(Registry& registry) {
  describe_activation(registry.add<op::activation>(run_activation));
  describe_embedding(registry.add<op::embedding>(run_embedding));
  describe_add(registry.add<op::add>(run_add));
  describe_multiply(registry.add<op::multiply>(run_multiply));
  describe_soft_cap(registry.add<op::soft_cap>(run_soft_cap));
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(activation);
ISOBIT_DEFINE_CALL(embedding);
ISOBIT_DEFINE_CALL(add);
ISOBIT_DEFINE_CALL(multiply);
ISOBIT_DEFINE_CALL(soft_cap);
