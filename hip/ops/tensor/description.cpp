// The arguments of the family.
#include "runtime/description.h"

#include "formats/rows_description.h"
#include "numerics/order.h"
#include "ops/tensor/operators.h"

// The fields that hold a view's strides, the outermost first.
#define STRIDES(name)                                                                \
  {FIELD(name##_batch_stride), FIELD(name##_plane_stride), FIELD(name##_row_stride), \
   FIELD(name##_column_stride)}

namespace isobit {
namespace {

using numerics::Rows;
using tensor::Map;
using tensor::Step;

constexpr const char* kCopied = "f32 f16 bf16 i32";
constexpr const char* kShape = "batches, planes, rows, width";
constexpr const char* kTableShape = "batches, planes, table_rows, width";
constexpr int64_t kMostInRows = 1 << 24;

Rows copied(const void* start, isobit_dtype dtype, int64_t stride = 0) {
  return Rows::of(start, dtype == ISOBIT_I32 ? isobit_dtype{ISOBIT_F32} : dtype, stride);
}

void run_copy(const isobit_context& context, const isobit_copy_args& a, isobit_stream stream) {
  Map map{.step = Step::kCopy, .x = copied(a.x, a.x_dtype), .y = copied(a.y, a.y_dtype)};
  set_dimensions(map, {{{a.width, 1, {a.x_column_stride, 0, a.y_column_stride}},
                        {a.rows, 1, {a.x_row_stride, 0, a.y_row_stride}},
                        {a.planes, 1, {a.x_plane_stride, 0, a.y_plane_stride}},
                        {a.batches, 1, {a.x_batch_stride, 0, a.y_batch_stride}}}});
  dispatch<op::copy>(context, map, stream);
}

void run_gather(const isobit_context& context, const isobit_gather_rows_args& a,
                isobit_stream stream) {
  Map map{.step = Step::kGather,
          .x = copied(a.table, a.table_dtype, a.table_row_stride),
          .other = Rows::of(a.ids, a.ids_dtype),
          .y = copied(a.y, a.y_dtype),
          .table_rows = a.table_rows};
  set_dimensions(
      map,
      {{{a.width, 1, {a.table_column_stride, 0, a.y_column_stride}},
        {a.rows, a.rows, {0, a.ids_row_stride, a.y_row_stride}},
        {a.planes, a.ids_planes, {a.table_plane_stride, a.ids_plane_stride, a.y_plane_stride}},
        {a.batches, a.ids_batches, {a.table_batch_stride, a.ids_batch_stride, a.y_batch_stride}}}});
  dispatch<op::gather_rows>(context, map, stream);
}

void run_scatter(const isobit_context& context, const isobit_scatter_rows_args& a,
                 isobit_stream stream) {
  Map map{.step = Step::kScatter,
          .x = copied(a.x, a.x_dtype),
          .other = Rows::of(a.ids, a.ids_dtype),
          .y = copied(a.table, a.table_dtype, a.table_row_stride),
          .table_rows = a.table_rows};
  set_dimensions(
      map,
      {{{a.width, 1, {a.x_column_stride, 0, a.table_column_stride}},
        {a.rows, a.rows, {a.x_row_stride, a.ids_row_stride, 0}},
        {a.planes, a.ids_planes, {a.x_plane_stride, a.ids_plane_stride, a.table_plane_stride}},
        {a.batches, a.ids_batches, {a.x_batch_stride, a.ids_batch_stride, a.table_batch_stride}}}});
  dispatch<op::scatter_rows>(context, map, stream);
}

void run_arithmetic(const isobit_context& context, const isobit_arithmetic_args& a,
                    isobit_stream stream) {
  Map map{.step = static_cast<Step>(a.kind),
          .x = Rows::of(a.x, a.x_dtype),
          .other = Rows::of(a.other, a.other_dtype),
          .y = Rows::of(a.y, a.y_dtype)};
  set_dimensions(
      map,
      {{{a.width, a.other_width, {a.x_column_stride, a.other_column_stride, a.y_column_stride}},
        {a.rows, a.other_rows, {a.x_row_stride, a.other_row_stride, a.y_row_stride}},
        {a.planes, a.other_planes, {a.x_plane_stride, a.other_plane_stride, a.y_plane_stride}},
        {a.batches, a.other_batches, {a.x_batch_stride, a.other_batch_stride, a.y_batch_stride}}}});
  dispatch<op::arithmetic>(context, map, stream);
}

void run_clamp(const isobit_context& context, const isobit_clamp_args& a, isobit_stream stream) {
  Map map{.step = Step::kClamp,
          .x = Rows::of(a.x, a.x_dtype),
          .y = Rows::of(a.y, a.y_dtype),
          .low = a.low,
          .high = a.high};
  set_dimensions(
      map, {{{a.width, 1, {1, 0, 1}}, {a.rows, 1, {a.x_stride, 0, a.y_stride}}, {1, 1}, {1, 1}}});
  dispatch<op::clamp>(context, map, stream);
}

// So that an element's number fits in 32 bits.
void limit_elements(Layout& d, const char* product) {
  d.rule(concat(product, " <= ", INT32_MAX),
         concat("the call has {", product, "} elements; the limit is 2^31 - 1"));
}

template <class Args>
void describe_sizes(Layout& d) {
  d.extent(FIELD(batches), INT32_MAX);
  d.extent(FIELD(planes), INT32_MAX);
  d.extent(FIELD(rows), INT32_MAX);
  d.extent(FIELD(width), INT32_MAX);
  limit_elements(d, "batches * planes * rows * width");
}

// The size of a tensor that repeats along the dimension `whole`.
void describe_period(Layout& d, const Member& period, const char* whole) {
  d.extent(period, INT32_MAX).zero_means(whole);
  d.rule(concat(whole, " % ", period.name, " == 0"),
         concat(period.name, " is {", period.name, "}; it must divide ", whole, ", which is {",
                whole, "}"));
}

// Their types are the fields NAME_dtype.
void require_convertible(Layout& d, const char* from, const char* to) {
  d.rule(concat("(", from, "_dtype == 'i32') == (", to, "_dtype == 'i32')"),
         concat("only one of ", from, " and ", to, " is i32, which is never converted"));
  for (const char* name : {from, to}) {
    d.rule(concat(name, " % (4 if ", name, "_dtype == 'f32' or ", name,
                  "_dtype == 'i32' else 2) == 0"),
           concat(name, " is not aligned to its elements"));
  }
}

void describe_copy(Description& d) {
  using Args = isobit_copy_args;
  describe_sizes<Args>(d);
  d.dtype(FIELD(x_dtype), kCopied);
  d.dtype(FIELD(y_dtype), kCopied);
  d.input(FIELD(x), "x_dtype", kShape).strided(STRIDES(x));
  d.output(FIELD(y), "y_dtype", kShape).strided(STRIDES(y));
  require_convertible(d, "x", "y");
  allow_in_place(d, "y", "x");
}

template <class Args>
void describe_ids(Layout& d) {
  describe_sizes<Args>(d);
  d.extent(FIELD(table_rows));
  describe_period(d, FIELD(ids_batches), "batches");
  describe_period(d, FIELD(ids_planes), "planes");
  d.dtype(FIELD(table_dtype), kCopied);
  d.dtype(FIELD(ids_dtype), "i32 i64");
  d.reserved(FIELD(reserved));
  d.input(FIELD(ids), "ids_dtype", "ids_batches, ids_planes, rows")
      .strided({FIELD(ids_batch_stride), FIELD(ids_plane_stride), FIELD(ids_row_stride)});
  require_aligned_indices(d, "ids");
}

void describe_gather(Description& d) {
  using Args = isobit_gather_rows_args;
  describe_ids<Args>(d);
  d.dtype(FIELD(y_dtype), kCopied);
  d.input(FIELD(table), "table_dtype", kTableShape).strided(STRIDES(table));
  d.output(FIELD(y), "y_dtype", kShape).strided(STRIDES(y));
  require_convertible(d, "table", "y");
}

void describe_scatter(Description& d) {
  using Args = isobit_scatter_rows_args;
  describe_ids<Args>(d);
  d.dtype(FIELD(x_dtype), kCopied);
  d.input(FIELD(x), "x_dtype", kShape).strided(STRIDES(x));
  d.updated(FIELD(table), "table_dtype", kTableShape).strided(STRIDES(table));
  require_convertible(d, "x", "table");
  d.has_work_when("batches * planes * rows * width and table_rows");
}

void describe_arithmetic(Description& d) {
  using Args = isobit_arithmetic_args;
  describe_sizes<Args>(d);
  describe_period(d, FIELD(other_batches), "batches");
  describe_period(d, FIELD(other_planes), "planes");
  describe_period(d, FIELD(other_rows), "rows");
  describe_period(d, FIELD(other_width), "width");
  d.choice(FIELD(kind), {{"add", ISOBIT_ARITHMETIC_ADD},
                         {"subtract", ISOBIT_ARITHMETIC_SUBTRACT},
                         {"multiply", ISOBIT_ARITHMETIC_MULTIPLY},
                         {"divide", ISOBIT_ARITHMETIC_DIVIDE}});
  d.dtype(FIELD(x_dtype));
  d.dtype(FIELD(other_dtype));
  d.dtype(FIELD(y_dtype));
  d.input(FIELD(x), "x_dtype", kShape).strided(STRIDES(x));
  d.input(FIELD(other), "other_dtype", "other_batches, other_planes, other_rows, other_width")
      .strided(STRIDES(other));
  d.output(FIELD(y), "y_dtype", kShape).strided(STRIDES(y));
  require_aligned_to_elements(d, "x", "x_dtype");
  require_aligned_to_elements(d, "other", "other_dtype");
  require_aligned_to_elements(d, "y", "y_dtype");
  allow_in_place(d, "y", "x");
  allow_in_place(d, "y", "other");
}

template <class Args>
void describe_rows_of_x(Layout& d, int64_t most_rows, int64_t most_width) {
  d.extent(FIELD(rows), most_rows);
  d.extent(FIELD(width), most_width);
  limit_elements(d, "rows * width");
  d.dtype(FIELD(x_dtype));
  d.input(FIELD(x), "x_dtype", "*rows, width").strided({FIELD(x_stride)});
  require_aligned_to_elements(d, "x", "x_dtype");
}

template <class Args>
void describe_rows_of_x_and_y(Layout& d, int64_t most) {
  describe_rows_of_x<Args>(d, most, most);
  d.dtype(FIELD(y_dtype));
  d.output(FIELD(y), "y_dtype", "*rows, width").strided({FIELD(y_stride)});
  require_aligned_to_elements(d, "y", "y_dtype");
  allow_in_place(d, "y", "x");
}

// By their bits, which no floating-point mode affects.
void check_bounds(const isobit_context& /*context*/, const isobit_clamp_args& args) {
  using numerics::order_key;
  require(!numerics::is_nan(args.high) && order_key(args.low) <= order_key(args.high),
          "low must be at most high, and neither may be a NaN");
}

void describe_clamp(Description& d) {
  using Args = isobit_clamp_args;
  describe_rows_of_x_and_y<Args>(d, INT32_MAX);
  d.number(FIELD(low));
  d.number(FIELD(high));
  d.also_check(check_bounds);
}

void describe_softmax(Description& d) {
  using Args = isobit_softmax_args;
  describe_rows_of_x_and_y<Args>(d, kMostInRows);
  d.number(FIELD(scale));
  d.reserved(FIELD(reserved));
}

void describe_sum_rows(Description& d) {
  using Args = isobit_sum_rows_args;
  describe_rows_of_x<Args>(d, kMostInRows, kMostInRows);
  d.dtype(FIELD(y_dtype));
  d.output(FIELD(y), "y_dtype", "*rows");
  require_aligned_to_elements(d, "y", "y_dtype");
}

void describe_argsort(Description& d) {
  using Args = isobit_argsort_args;
  describe_rows_of_x<Args>(d, kMostInRows, tensor::kMostSorted);
  d.flag(FIELD(descending));
  d.output(FIELD(ids), "i32", "*rows, width").strided({FIELD(ids_stride)}).aligned(4);
}

}  // namespace

void describe_tensor(Registry& registry) {
  describe_copy(registry.add<op::copy>(run_copy));
  describe_gather(registry.add<op::gather_rows>(run_gather));
  describe_scatter(registry.add<op::scatter_rows>(run_scatter));
  describe_arithmetic(registry.add<op::arithmetic>(run_arithmetic));
  describe_clamp(registry.add<op::clamp>(run_clamp));
  describe_softmax(registry.add<op::softmax>());
  describe_sum_rows(registry.add<op::sum_rows>());
  describe_argsort(registry.add<op::argsort>());
}

}  // namespace isobit

#undef STRIDES

ISOBIT_DEFINE_CALL(copy);
ISOBIT_DEFINE_CALL(gather_rows);
ISOBIT_DEFINE_CALL(scatter_rows);
ISOBIT_DEFINE_CALL(arithmetic);
ISOBIT_DEFINE_CALL(clamp);
ISOBIT_DEFINE_CALL(softmax);
ISOBIT_DEFINE_CALL(sum_rows);
ISOBIT_DEFINE_CALL(argsort);
