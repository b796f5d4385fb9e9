// The tensor steps in the command. case_view.h has the attributes of those on four dimensions, and
// harness/row_case.h of those on rows.
#include <tuple>

#include "harness/binding.h"
#include "harness/row_case.h"
#include "isobit/tensor.hpp"
#include "operators/tensor/case_view.h"
#include "operators/tensor/cases.h"

// Sets the fields of the tensor `name` from a CaseView.
#define SET_VIEW(name, view)                                                                 \
  std::tie(args.name, args.name##_dtype, args.name##_batch_stride, args.name##_plane_stride, \
           args.name##_row_stride, args.name##_column_stride) =                              \
      std::tuple_cat(std::tuple((view).start, (view).dtype), (view).strides)

namespace isobit::tools {
namespace {

const std::vector<Digest> kDigests{
#include "operators/tensor/digests.inc"
};

template <class Args>
Args sized_as(const CaseView& view) {
  const auto [batches, planes, rows, width] = view.sizes;
  return {.batches = batches, .planes = planes, .rows = rows, .width = width};
}

// To the library, a size of 0 would mean the whole.
void require_elements(const CaseView& repeated, const std::string& name, const CaseView& whole) {
  require(element_count(repeated.shape) > 0 || element_count(whole.shape) == 0, "tensor '", name,
          "' is empty");
}

Invoke bind_copy(Frame& frame) {
  const CaseView x = CaseView::input(frame, "x");
  const CaseView y = CaseView::result(frame, x.shape, x.dtype);
  auto args = sized_as<isobit_copy_args>(x);
  SET_VIEW(x, x);
  SET_VIEW(y, y);
  return invoking(copy, args);
}

// `rows` is the tensor that has a row for each id.
template <class Args>
Args with_table(const CaseView& table, const CaseView& ids, const CaseView& rows) {
  const auto [batches, planes, table_rows, width] = table.sizes;
  require(ids.sizes[0] == 1, "tensor 'ids' has over three dimensions");
  require(rows.sizes == std::array{batches, planes, ids.sizes[3], width}, "a table of ",
          to_string(table.shape), " and ids of ", to_string(ids.shape), " do not fit rows of ",
          to_string(rows.shape));
  require_elements(ids, "ids", rows);
  Args args = sized_as<Args>(rows);
  SET_VIEW(table, table);
  args.table_rows = table_rows;
  args.ids = ids.start;
  args.ids_dtype = ids.dtype;
  args.ids_batches = ids.sizes[1];
  args.ids_planes = ids.sizes[2];
  std::tie(std::ignore, args.ids_batch_stride, args.ids_plane_stride, args.ids_row_stride) =
      std::tuple_cat(ids.strides);
  return args;
}

Invoke bind_gather(Frame& frame) {
  const CaseView table = CaseView::input(frame, "table");
  const CaseView ids = CaseView::input(frame, "ids");
  Shape shape = table.shape;
  require(shape.size() >= 2, "tensor 'table' has no rows");
  shape[shape.size() - 2] = ids.sizes[3];
  const CaseView y = CaseView::result(frame, shape, table.dtype);
  auto args = with_table<isobit_gather_rows_args>(table, ids, y);
  SET_VIEW(y, y);
  return invoking(gather_rows, args);
}

Invoke bind_scatter(Frame& frame) {
  const CaseView x = CaseView::input(frame, "x");
  const CaseView ids = CaseView::input(frame, "ids");
  auto args =
      with_table<isobit_scatter_rows_args>(CaseView::updated(frame, "table", "table"), ids, x);
  SET_VIEW(x, x);
  return invoking(scatter_rows, args);
}

// The attribute `in_place` names the input that becomes y.
Invoke bind_arithmetic(Frame& frame) {
  const Case& given = frame.given();
  const std::string over = given.has_attribute("in_place") ? given.text("in_place") : "y";
  require(over == "x" || over == "other" || over == "y", "attribute 'in_place' is '", over,
          "', not x or other");
  const auto operand = [&](const std::string& name) {
    return name == over ? CaseView::updated(frame, name, "y") : CaseView::input(frame, name);
  };
  const CaseView x = operand("x");
  const CaseView other = operand("other");
  const CaseView y = over == "y"   ? CaseView::result(frame, x.shape, x.dtype)
                     : over == "x" ? x
                                   : other;
  require_elements(other, "other", x);
  require(y.sizes == x.sizes, "y is other, but their shapes differ");

  auto args = sized_as<isobit_arithmetic_args>(x);
  const Field& kind = *description_of("arithmetic").checker().schema()["kind"].field;
  args.kind = static_cast<int32_t>(attribute_value(given, "kind", kind));
  std::tie(args.other_batches, args.other_planes, args.other_rows, args.other_width) =
      std::tuple_cat(other.sizes);
  SET_VIEW(x, x);
  SET_VIEW(other, other);
  SET_VIEW(y, y);
  return invoking(arithmetic, args);
}

Invoke bind_clamp(Frame& frame) {
  RowCase rows(frame);
  isobit_clamp_args args{.width = rows.columns(),
                         .low = frame.given().real("low"),
                         .high = frame.given().real("high")};
  rows.bind_x_and_y(args, args.width);
  return invoking(clamp, args);
}

Invoke bind_softmax(Frame& frame) {
  RowCase rows(frame);
  isobit_softmax_args args{.width = rows.columns(), .scale = frame.given().real("scale", 1)};
  rows.bind_x_and_y(args, args.width);
  return invoking(softmax, args);
}

template <class Args>
Args with_rows(RowCase& rows) {
  const RowCase::Rows x = rows.input("x");
  return {.rows = rows.rows(),
          .width = rows.columns(),
          .x_dtype = x.dtype,
          .x = x.start,
          .x_stride = x.stride};
}

Invoke bind_sum_rows(Frame& frame) {
  RowCase rows(frame);
  auto args = with_rows<isobit_sum_rows_args>(rows);
  const RowCase::Rows y = rows.output("y", "dtype", 1, {});
  args.y = y.start;
  args.y_dtype = y.dtype;
  return invoking(sum_rows, args);
}

// If the case has ids, with x's shape and padding, they are written over.
Invoke bind_argsort(Frame& frame) {
  const Case& given = frame.given();
  RowCase rows(frame);
  auto args = with_rows<isobit_argsort_args>(rows);
  args.descending = given.integer("descending", 0) != 0 ? 1 : 0;
  Shape shape = given.tensor("x").shape;
  if (given.has_tensor("ids")) {
    given.expect("ids", "I32", shape);
    args.ids = static_cast<int32_t*>(frame.in_out("ids", given.tensor("ids")));
    args.ids_stride = shape.back();
  } else {
    shape.back() = args.width;
    args.ids = frame.output<int32_t>("ids", "I32", shape);
  }
  return invoking(argsort, args);
}

}  // namespace

void add_tensor_adapters(std::vector<Adapter>& list) {
  for (const auto& [name, bind] : {std::pair<const char*, Invoke (*)(Frame&)>{"copy", bind_copy},
                                   {"gather_rows", bind_gather},
                                   {"scatter_rows", bind_scatter},
                                   {"arithmetic", bind_arithmetic},
                                   {"clamp", bind_clamp},
                                   {"softmax", bind_softmax},
                                   {"sum_rows", bind_sum_rows},
                                   {"argsort", bind_argsort}}) {
    const std::string op = name;
    list.push_back({name, bind, [op] { return tensor_conformance_cases(op); }, kDigests,
                    [op] { return tensor_workloads(op); }});
  }
}

}  // namespace isobit::tools

#undef SET_VIEW
