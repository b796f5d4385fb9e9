// `activation` and the small steps in the command. harness/row_case.h has their common attributes.
#include <bit>

#include "harness/binding.h"
#include "harness/row_case.h"
#include "isobit/elementwise.hpp"
#include "operators/elementwise/cases.h"

namespace isobit::tools {
namespace {

const std::vector<Digest> kDigests{
#include "operators/elementwise/digests.inc"
};

Invoke bind_activation(Frame& frame) {
  const Case& given = frame.given();
  const Field& kind = *description_of("activation").checker().schema()["kind"].field;
  RowCase rows(frame);
  isobit_activation_args args{.kind = static_cast<int32_t>(attribute_value(given, "kind", kind)),
                              .interleaved = given.integer("interleaved", 0) != 0 ? 1 : 0};
  require(args.interleaved == 0 || rows.columns() % 2 == 0,
          "tensor 'x' is interleaved, but its rows have ", rows.columns(), " elements");
  args.width = rows.columns() / (1 + args.interleaved);
  rows.bind_x_and_y(args, args.width);
  const RowCase::Rows up = rows.input("up");
  args.up = up.start;
  args.up_stride = up.stride;
  args.up_dtype = up.dtype;
  return invoking(activation, args);
}

Invoke bind_embedding(Frame& frame) {
  const Case& given = frame.given();
  Binding binding(frame, "embedding");
  if (!given.has_attribute("scale")) binding.set("scale", std::bit_cast<int32_t>(1.F));
  return binding
      .set("y_dtype",
           given.has_attribute("dtype") ? given.float_type("dtype") : given.float_type_of("table"))
      .finish();
}

Invoke bind_add(Frame& frame) {
  RowCase rows(frame);
  isobit_add_args args{.width = rows.columns(),
                       .factor = frame.given().real("factor", 1),
                       .other_dtype = frame.given().float_type_of("other")};
  rows.bind_x_and_y(args, args.width);
  const RowCase::Rows other = rows.input("other");
  args.other = other.start;
  args.other_stride = other.stride;
  return invoking(add, args);
}

Invoke bind_multiply(Frame& frame) {
  RowCase rows(frame);
  isobit_multiply_args args{.width = rows.columns(), .factor = frame.given().real("factor")};
  rows.bind_x_and_y(args, args.width);
  return invoking(multiply, args);
}

Invoke bind_soft_cap(Frame& frame) {
  RowCase rows(frame);
  isobit_soft_cap_args args{.width = rows.columns(), .cap = frame.given().real("cap")};
  rows.bind_x_and_y(args, args.width);
  return invoking(soft_cap, args);
}

Adapter adapter(const char* op, Invoke (*bind)(Frame&)) {
  return {op, bind, [op] { return elementwise_conformance_cases(op); }, kDigests,
          [op] { return elementwise_workloads(op); }};
}

}  // namespace

void add_elementwise_adapters(std::vector<Adapter>& list) {
  list.push_back(adapter("activation", bind_activation));
  list.push_back(adapter("embedding", bind_embedding));
  list.push_back(adapter("add", bind_add));
  list.push_back(adapter("multiply", bind_multiply));
  list.push_back(adapter("soft_cap", bind_soft_cap));
}

}  // namespace isobit::tools
