// Describes and checks the source of a weight in one of isobit_matmul_format's formats, for any
// arguments that name it as isobit_matmul_pack_args does. Formats of other kinds come after those.
#pragma once

#include <string>
#include <vector>

#include "formats/gptq_description.h"
#include "formats/lut_scales.h"
#include "platform/device.h"

namespace isobit::four_bit {

// For a weight's `format`, `inputs` and `block_size`.
void describe_blocks(Layout& d);

// `step` is an expression for the inputs that a slice must not part.
void describe_slice(Layout& d, const std::string& step);

// What the description cannot say of a GPTQ source.
void check_groups(const gptq::Weight* given, int64_t block_size);

// The inputs by group, and within a group in their own order. It waits for the stream.
std::vector<int32_t> order_by_group(const Device& device, const int32_t* g_idx, int64_t inputs,
                                    int64_t block_size, const char* name, isobit_stream stream);

// The formats that are read through `codes`, for arguments that have more of them.
struct Codes {
  std::string unless_gptq = "weight.format <= 'ggml_mxfp4'";
  // After a count of elements, it gives their bytes.
  std::string bytes =
      " // 32 * (16 if weight.format <= 'mxfp4' else 17 if weight.format == 'ggml_mxfp4' else 18)";
};

template <class Args>
void describe_source(Layout& d, const std::string& step, const Codes& codes = {}) {
  d.nested<gptq::Weight>(FIELD(gptq), "gptq_weight", gptq::describe_weight).optional();
  d.reserved(FIELD(reserved));

  const std::string is_lut = "weight.format <= 'table_16'";
  const std::string is_mxfp4 = "weight.format == 'mxfp4'";
  const std::string is_gptq = "weight.format == 'gptq'";
  const std::string has_codes = codes.unless_gptq + " and weight.format != 'gptq'";
  const auto only_if = [&](const std::string& used, const char* name) {
    d.rule(concat(used, " or not ", name),
           concat(name, " is set, but weight.format does not use it"));
  };
  only_if(is_lut, "table");
  only_if(is_lut, "absmax");
  only_if(is_lut, "absmax_codes");
  only_if(is_mxfp4, "scales");
  only_if(has_codes, "codes");
  only_if(is_gptq, "gptq");
  d.rule(concat("gptq or not ", is_gptq), "gptq is null");
  d.rule("not gptq or gptq.bits == 4", "gptq.bits is {gptq.bits}; the product takes 4 bits only");
  d.count(FIELD(first_output));
  d.count(FIELD(first_input));
  d.count(FIELD(source_inputs)).zero_means("gptq.rows if gptq else weight.inputs");
  describe_slice(d, step);

  // Even an empty weight has a header to write, but it reads no source.
  const std::string reads = "weight.outputs and weight.inputs";
  const std::string first = "(first_output * source_inputs + first_input)";
  const std::string end = "(first_output + weight.outputs) * source_inputs";
  d.input(FIELD(codes), "any", end + codes.bytes)
      .flat()
      .read_from(first + codes.bytes)
      .only_when(concat(has_codes, " and ", reads));
  d.input(FIELD(scales), "u8 e8m0", concat(end, " // 32"))
      .flat()
      .read_from(concat(first, " // 32"))
      .only_when(concat(is_mxfp4, " and ", reads));
  d.input(FIELD(table), "f32", "16").flat().only_when("weight.format == 'table_16'");
  d.rule(concat("weight.format == 'table_16' or not (table and ", reads, ")"),
         "table is set, but format names a built-in one");
  lut::describe_scales<Args>(d, concat(is_lut, " and ", reads),
                             concat(first, " // weight.block_size"),
                             concat(end, " // weight.block_size"));
  gptq::uses_rows(d, "gptq.", "first_input", "(first_input + weight.inputs)");
  for (const char* tensor : {"gptq.qweight", "gptq.qzeros", "gptq.scales"}) {
    d.uses_only_when(tensor, reads);
  }
}

}  // namespace isobit::four_bit
