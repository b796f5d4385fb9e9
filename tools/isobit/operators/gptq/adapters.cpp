// From a case's tensors to the arguments of gptq_dequantize.
#include "operators/gptq/adapters.h"

#include <memory>

#include "base/arguments.h"
#include "isobit/gptq.hpp"
#include "numerics/indexing.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/gptq/digests.inc"
};

std::string word(const Case& given, const std::string& name, const char* otherwise) {
  return given.has_attribute(name) ? lower_case(given.text(name)) : otherwise;
}

isobit_gptq_format format_of(const Case& given) {
  const std::string name = word(given, "format", "v1");
  const isobit_gptq_format format = gptq_format_named(name);
  require(format != 0, "attribute 'format' is '", name, "', not v1, v1-gptqmodel, v2 or awq");
  return format;
}

const Shape& matrix_shape(const Case& given, const std::string& name) {
  const Shape& shape = given.tensor(name).shape;
  require(shape.size() == 2, "tensor '", name, "' is ", to_string(shape), ", not a matrix");
  for (const int64_t extent : shape) require_size(extent, "an extent of a tensor");
  return shape;
}

Invoke bind_gptq_dequantize(Frame& frame) {
  const Case& given = frame.given();
  const isobit_gptq_weight weight = bind_gptq_weight(frame);
  const std::string layout = word(given, "layout", "kn");
  require(layout == "kn" || layout == "nk", "attribute 'layout' is '", layout, "', not kn or nk");

  isobit_gptq_dequantize_args args{};
  args.layout = layout == "kn" ? ISOBIT_GPTQ_KN : ISOBIT_GPTQ_NK;
  args.dtype = given.float_type("dtype");
  std::tie(args.first_row, args.row_count) = selected_range(given, weight.rows, "row_");
  std::tie(args.first_column, args.column_count) = selected_range(given, weight.columns, "column_");
  args.out = frame.output("out", type_name(args.dtype),
                          layout == "kn" ? Shape{args.row_count, args.column_count}
                                         : Shape{args.column_count, args.row_count});
  std::shared_ptr<GptqPlan> plan;
  if (given.integer("plan", 1) != 0) {
    const int64_t bytes = gptq_plan_bytes(weight);
    void* buffer = frame.storage("plan", bytes);
    plan = std::make_shared<GptqPlan>(frame.context(), weight, buffer, bytes,
                                      frame.machine().stream());
    args.plan = plan->get();
  }
  return [weight, args, plan](const Context& context, isobit_stream stream) {
    gptq_dequantize(context, weight, args, stream);
  };
}

}  // namespace

isobit_gptq_format gptq_format_named(std::string_view name) {
  if (name == "v1") return ISOBIT_GPTQ_V1;
  if (name == "v1-gptqmodel") return ISOBIT_GPTQ_V1_GPTQMODEL;
  if (name == "v2") return ISOBIT_GPTQ_V2;
  return name == "awq" ? ISOBIT_GPTQ_AWQ : 0;
}

isobit_gptq_weight bind_gptq_weight(Frame& frame) {
  const Case& given = frame.given();
  isobit_gptq_weight weight{};
  weight.format = format_of(given);
  const bool awq = weight.format == ISOBIT_GPTQ_AWQ;
  const int64_t bits = awq ? given.integer("bits", 4) : given.integer("bits");
  require(bits == 4 || (!awq && (bits == 2 || bits == 3 || bits == 8)), "attribute 'bits' is ",
          bits, "; GPTQ has 2, 3, 4 or 8, and AWQ 4");
  weight.bits = static_cast<int32_t>(bits);

  const int64_t word_rows = matrix_shape(given, "qweight")[0];
  const bool indexed = given.has_tensor("g_idx");
  weight.rows = given.integer("rows", indexed ? given.tensor("g_idx").count()
                                      : awq   ? word_rows
                                              : word_rows * 32 / bits);
  require_size(weight.rows, "attribute 'rows'");
  weight.groups = matrix_shape(given, "scales")[0];
  weight.columns = matrix_shape(given, "scales")[1];
  weight.group_size = indexed ? given.integer("group_size", -1) : given.integer("group_size");
  require(weight.groups > 0 || weight.rows == 0, "tensor 'scales' has no groups");
  if (!indexed && weight.rows > 0) {
    const int64_t size = weight.group_size == -1 ? weight.rows : weight.group_size;
    require(size > 0 && (weight.rows - 1) / size + 1 == weight.groups, "attribute 'group_size' is ",
            weight.group_size, ", but there are ", weight.rows, " rows in ", weight.groups,
            " groups");
  }

  const int64_t across = ceil_div(weight.columns * bits, 32);
  given.expect(
      "qweight", "I32",
      awq ? Shape{weight.rows, across} : Shape{ceil_div(weight.rows * bits, 32), weight.columns});
  given.expect("qzeros", "I32", {weight.groups, across});
  if (indexed) given.expect("g_idx", "I32", {weight.rows});
  weight.scale_dtype = given.float_type_of("scales");

  weight.qweight = frame.input("qweight");
  weight.qzeros = frame.input("qzeros");
  weight.scales = frame.input("scales");
  weight.g_idx = frame.input<int32_t>("g_idx");
  return weight;
}

void add_gptq_adapters(std::vector<Adapter>& list) {
  list.push_back(
      {"gptq_dequantize", bind_gptq_dequantize, gptq_conformance_cases, kDigests, gptq_workloads});
}

}  // namespace isobit::tools
