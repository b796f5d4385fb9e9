// Where gptq_dequantize's cases differ from its description.
#include "operators/gptq/adapters.h"

#include <memory>

#include "harness/binding.h"
#include "isobit/gptq.hpp"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/gptq/digests.inc"
};

// With the whole weight read, and no block selected yet.
Binding read_weight(Frame& frame) {
  Binding binding(frame, "gptq_dequantize");
  if (!frame.given().has_attribute("layout")) binding.set("layout", ISOBIT_GPTQ_KN);
  for (const char* field : {"first_row", "row_count", "first_column", "column_count"}) {
    binding.set(field, 0);
  }
  read_gptq_weight(binding, "weight");
  return binding;
}

Invoke bind_gptq_dequantize(Frame& frame) {
  Binding binding = read_weight(frame);
  const auto weight = binding.as<isobit_gptq_weight>("weight");
  const auto [first_row, rows] = selected_range(frame.given(), weight.rows, "row_");
  const auto [first_column, columns] = selected_range(frame.given(), weight.columns, "column_");
  binding.set("first_row", first_row).set("row_count", rows);
  binding.set("first_column", first_column).set("column_count", columns);
  if (frame.given().integer("plan", 1) == 0) return binding.finish();

  const int64_t bytes = gptq_plan_bytes(weight);
  const auto plan = std::make_shared<GptqPlan>(
      frame.context(), weight, frame.storage("plan", bytes), bytes, frame.machine().stream());
  return [plan, invoke = binding.set_pointer("plan", plan->get()).finish()](
             const Context& context, isobit_stream stream) { invoke(context, stream); };
}

}  // namespace

isobit_gptq_format gptq_format_named(std::string_view name) {
  if (name == "v1") return ISOBIT_GPTQ_V1;
  if (name == "v1-gptqmodel") return ISOBIT_GPTQ_V1_GPTQMODEL;
  if (name == "v2") return ISOBIT_GPTQ_V2;
  return name == "awq" ? ISOBIT_GPTQ_AWQ : 0;
}

void read_gptq_weight(Binding& binding, const std::string& field) {
  const Case& given = binding.given();
  const bool awq = given.has_attribute("format") && lower_case(given.text("format")) == "awq";
  if (!given.has_attribute("format")) binding.set(field + ".format", ISOBIT_GPTQ_V1);
  const int64_t bits = awq ? given.integer("bits", 4) : given.integer("bits");
  binding.set(field + ".bits", bits);

  // The last word of a column may be partly unused, so qweight alone does not settle K.
  given.expect("qweight", "I32", {-1, -1});
  const int64_t word_rows = given.tensor("qweight").shape[0];
  const bool indexed = given.has_tensor("g_idx");
  const int64_t rows = given.integer("rows", indexed ? given.tensor("g_idx").count()
                                             : awq   ? word_rows
                                                     : word_rows * 32 / std::max<int64_t>(bits, 1));
  const int64_t group_size =
      indexed ? given.integer("group_size", -1) : given.integer("group_size");
  binding.set(field + ".rows", rows).set(field + ".group_size", group_size).read_inputs();

  const int64_t groups = given.tensor("scales").shape[0];
  const int64_t size = group_size == -1 ? rows : group_size;
  require(indexed || rows == 0 || (size > 0 && (rows - 1) / size + 1 == groups),
          "attribute 'group_size' is ", group_size, ", but there are ", rows, " rows in ", groups,
          " groups");
}

isobit_gptq_weight bind_gptq_weight(Frame& frame) {
  return read_weight(frame).as<isobit_gptq_weight>("weight");
}

void add_gptq_adapters(std::vector<Adapter>& list) {
  list.push_back(
      {"gptq_dequantize", bind_gptq_dequantize, gptq_conformance_cases, kDigests, gptq_workloads});
}

}  // namespace isobit::tools
