#include "ops/matmul/weight.h"

#include "base/description/checker.h"
#include "formats/four_bit_description.h"

namespace isobit::matmul {

void describe_weight(Layout& d) {
  using Args = isobit_matmul_weight;
  d.choice(FIELD(format), {{"nf4", ISOBIT_MATMUL_NF4},
                           {"fp4", ISOBIT_MATMUL_FP4},
                           {"table_16", ISOBIT_MATMUL_TABLE_16},
                           {"gptq", ISOBIT_MATMUL_GPTQ},
                           {"mxfp4", ISOBIT_MATMUL_MXFP4},
                           {"ggml_q4_0", ISOBIT_MATMUL_GGML_Q4_0},
                           {"ggml_iq4_nl", ISOBIT_MATMUL_GGML_IQ4_NL},
                           {"ggml_mxfp4", ISOBIT_MATMUL_GGML_MXFP4}});
  d.reserved(FIELD(reserved));
  d.count(FIELD(outputs), kMostRows);
  d.count(FIELD(inputs), kMostInputs);
  d.number(FIELD(block_size));
  four_bit::describe_blocks(d);
  d.rule("block_size != -1 or inputs % 64 == 0",
         "$inputs (K) is {inputs}; with one group it must be a multiple of 64");
  d.rule("inputs % block_size == 0",
         "$inputs (K) is {inputs}, which is not a multiple of the block size ({block_size})");
}

Weight weight_of(const isobit_matmul_weight& checked) {
  const Coding coding = checked.format <= ISOBIT_MATMUL_TABLE_16 ? Coding::kWideTable
                        : checked.format == ISOBIT_MATMUL_GPTQ   ? Coding::kZeroPoint
                                                                 : Coding::kNarrowTable;
  const int32_t chunk = checked.block_size == -1 || checked.block_size % 64 == 0 ? 64 : 32;
  return {checked.format,  coding,
          chunk,           static_cast<int32_t>(checked.inputs) / chunk,
          checked.outputs, checked.block_size};
}

Weight read_weight(const isobit_matmul_weight* given) {
  static const CheckedStruct<isobit_matmul_weight> weights(describe_weight, "weight", "weight.");
  return weight_of(weights.read(given));
}

}  // namespace isobit::matmul

isobit_status isobit_matmul_packed_bytes(const isobit_matmul_weight* weight, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    *bytes = matmul::read_weight(weight).packed_bytes();
  });
}
