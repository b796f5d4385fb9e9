// Where the LUT family's cases differ from its descriptions.
#include "operators/lut/adapters.h"

#include "harness/binding.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/lut/digests.inc"
};

// A case holds the whole tensor, and may select a range of it.
Invoke finish_range(Binding& binding) {
  const int64_t total = binding.set("first", 0).read_inputs().get("count");
  const auto [first, count] = selected_range(binding.given(), total);
  return binding.set("first", first).set("count", count).finish();
}

Invoke bind_lut_dequantize(Frame& frame) {
  Binding binding(frame, "lut_dequantize");
  binding.set("format", lut_format_of(frame.given())).set("count", frame.given().integer("count"));
  name_lut_scales(binding);
  return finish_range(binding);
}

Invoke bind_range(Frame& frame) {
  Binding binding(frame, frame.given().text("op"));
  return finish_range(binding);
}

Invoke bind_mxfp4_dequantize(Frame& frame) {
  Binding binding(frame, "mxfp4_dequantize");
  binding.rename("codes", "blocks").read_inputs();
  Shape shape = frame.given().tensor("scales").shape;
  shape.push_back(16);
  frame.given().expect("blocks", "U8", shape);
  return binding.finish();
}

}  // namespace

isobit_lut_format lut_format_of(const Case& given) {
  if (given.has_tensor("table")) {
    const Tensor& table = given.tensor("table");
    require(table.type == "F32" && (table.count() == 16 || table.count() == 256),
            "tensor 'table' is ", table.type, " ", to_string(table.shape),
            ", not 16 or 256 elements of F32");
    return table.count() == 16 ? ISOBIT_LUT_TABLE_16 : ISOBIT_LUT_TABLE_256;
  }
  const std::string name = lower_case(given.text("table"));
  if (name == "nf4") return ISOBIT_LUT_NF4;
  if (name == "fp4") return ISOBIT_LUT_FP4;
  require(name == "int8", "attribute 'table' is '", name, "', not nf4, fp4 or int8");
  return ISOBIT_LUT_INT8_ROWS;
}

void name_lut_scales(Binding& binding) {
  const Case& given = binding.given();
  if (!given.has_tensor("nested_absmax")) {
    binding.set_pointer("absmax_codes", nullptr);
    return;
  }
  binding.set("nested_block_size", given.integer("nested_blocksize", 256));
  // A checkpoint has other names for these two.
  binding.rename("absmax_codes", given.has_tensor("absmax_code") ? "absmax_code" : "absmax");
  if (given.has_tensor("nested_quant_map") && !given.has_tensor("nested_table")) {
    binding.rename("nested_table", "nested_quant_map");
  }
}

void add_lut_adapters(std::vector<Adapter>& list) {
  list.push_back(
      {"lut_dequantize", bind_lut_dequantize, lut_conformance_cases, kDigests, lut_workloads});
  list.push_back({"ggml_dequantize", bind_range, ggml_conformance_cases, kDigests, ggml_workloads});
  list.push_back({"mxfp4_dequantize", bind_mxfp4_dequantize, mxfp4_conformance_cases, kDigests,
                  mxfp4_workloads});
  list.push_back(
      {"nvfp4_dequantize", bind_range, nvfp4_conformance_cases, kDigests, nvfp4_workloads});
}

}  // namespace isobit::tools
