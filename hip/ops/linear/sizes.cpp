// The sizes of packed weights and of rounded activations.
#include <algorithm>

#include "base/description/checker.h"
#include "formats/four_bit_description.h"
#include "formats/ggml_description.h"
#include "ops/linear/api.h"
#include "ops/linear/ggml_source.h"

namespace isobit::linear {
namespace {

Coding coding_of(const isobit_linear_weight& weight) {
  switch (weight.format) {
    case ISOBIT_LINEAR_GPTQ:
      return Coding::kZeroPoint;
    case ISOBIT_LINEAR_GGML_Q4_1:
    case ISOBIT_LINEAR_GGML_Q4_K:
      return Coding::kOffset4;
    case ISOBIT_LINEAR_GGML_Q5_1:
    case ISOBIT_LINEAR_GGML_Q5_K:
      return Coding::kOffset5;
    case ISOBIT_LINEAR_GGML_Q5_0:
      return Coding::kInt5;
    case ISOBIT_LINEAR_GGML_Q6_K:
      return Coding::kInt6;
    case ISOBIT_LINEAR_GGML_Q8_0:
      return Coding::kInt8;
    default:
      break;
  }
  if (weight.format < ISOBIT_LINEAR_DENSE) return Coding::kTable;
  const int64_t size = weight.block_size;
  if (weight.format == ISOBIT_LINEAR_DENSE || (size != -1 && size % kQuarterInputs != 0)) {
    return Coding::kDense;
  }
  if (weight.format == ISOBIT_LINEAR_FP8) return Coding::kFloat8;
  if (weight.format == ISOBIT_LINEAR_INT8) return Coding::kInt8;
  // A zero for every quarter would make a symmetric weight a ninth larger.
  const bool smallest = size != -1 && size % (2 * kQuarterInputs) != 0;
  return weight.format == ISOBIT_LINEAR_INT4 && smallest ? Coding::kTable : Coding::kZeroPoint;
}

Weight read_weight(const isobit_linear_weight* given) {
  static const CheckedStruct<isobit_linear_weight> weights(describe_weight, "weight", "weight.");
  return weight_of(weights.read(given));
}

}  // namespace

void describe_weight(Layout& d) {
  using Args = isobit_linear_weight;
  d.choice(FIELD(format), {{"nf4", ISOBIT_LINEAR_NF4},
                           {"fp4", ISOBIT_LINEAR_FP4},
                           {"table_16", ISOBIT_LINEAR_TABLE_16},
                           {"gptq", ISOBIT_LINEAR_GPTQ},
                           {"mxfp4", ISOBIT_LINEAR_MXFP4},
                           {"ggml_q4_0", ISOBIT_LINEAR_GGML_Q4_0},
                           {"ggml_iq4_nl", ISOBIT_LINEAR_GGML_IQ4_NL},
                           {"ggml_mxfp4", ISOBIT_LINEAR_GGML_MXFP4},
                           {"ggml_q4_1", ISOBIT_LINEAR_GGML_Q4_1},
                           {"ggml_q5_0", ISOBIT_LINEAR_GGML_Q5_0},
                           {"ggml_q5_1", ISOBIT_LINEAR_GGML_Q5_1},
                           {"ggml_q8_0", ISOBIT_LINEAR_GGML_Q8_0},
                           {"ggml_q4_k", ISOBIT_LINEAR_GGML_Q4_K},
                           {"ggml_q5_k", ISOBIT_LINEAR_GGML_Q5_K},
                           {"ggml_q6_k", ISOBIT_LINEAR_GGML_Q6_K},
                           {"dense", ISOBIT_LINEAR_DENSE},
                           {"fp8", ISOBIT_LINEAR_FP8},
                           {"int8", ISOBIT_LINEAR_INT8},
                           {"int4", ISOBIT_LINEAR_INT4},
                           {"int4_asymmetric", ISOBIT_LINEAR_INT4_ASYMMETRIC}});
  d.choice(FIELD(precision),
           {{"standard", ISOBIT_PRECISION_STANDARD}, {"high", ISOBIT_PRECISION_HIGH}});
  d.count(FIELD(outputs), kMostOutputs);
  d.count(FIELD(inputs), kMostInputs);
  const std::string is_ggml = "format >= 'ggml_q4_0' and format < 'dense'";
  const std::string own = ggml::block_values("format", "ggml_");
  d.number(FIELD(block_size))
      .within(-1, kMaxElements)
      .zero_means(concat(own, " if ", is_ggml, " else 0"));
  d.count(FIELD(experts), kMostExperts);
  d.flag(FIELD(reordered));
  d.reserved(FIELD(reserved));
  four_bit::describe_blocks(d);
  d.rule(concat("not (", is_ggml, ") or block_size == ", own),
         concat("$block_size is {block_size}; this format's blocks are {", own, "}"));
  d.rule("format >= 'dense' or format == 'gptq' or inputs % block_size == 0",
         "$inputs (K) is {inputs}, which is not a multiple of the block size ({block_size})");
  d.rule("format != 'dense' or block_size == 0",
         "$block_size is {block_size}, but a dense weight has no blocks");
  d.rule("format == 'dense' or block_size != 0", "$block_size is 0; give -1 for a whole row");
  d.rule("not reordered or format == 'gptq' or format >= 'int4'",
         "$reordered is set, but this format has no act-order");
  d.rule("not experts or not reordered and format != 'table_16'",
         "$experts is {experts}, but experts cannot have act-order or a table of their own");
}

Weight weight_of(const isobit_linear_weight& checked) {
  // A K-quant's block has scales for each quarter.
  const int64_t size = has_ggml_integers(checked.format) ? kQuarterInputs : checked.block_size;
  return {.coding = coding_of(checked),
          .block_shift = size == -1 || size % 128 == 0 ? 2
                         : size % 64 == 0              ? 1
                                                       : 0,
          .terms = checked.precision == ISOBIT_PRECISION_HIGH ? 2 : 1,
          .matrices = static_cast<int32_t>(std::max<int64_t>(checked.experts, 1)),
          .outputs = static_cast<int32_t>(checked.outputs),
          .inputs = static_cast<int32_t>(checked.inputs),
          .reordered = checked.reordered != 0};
}

}  // namespace isobit::linear

isobit_status isobit_linear_packed_bytes(const isobit_linear_weight* weight, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    *bytes = linear::read_weight(weight).packed_bytes();
  });
}

isobit_status isobit_linear_rounded_bytes(const isobit_linear_round_args* args, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    const isobit_linear_round_args given = read_struct(args);
    require_within(given.precision, 0, ISOBIT_PRECISION_HIGH, "precision");
    require_within(given.rows, 0, linear::kMostRows, "rows");
    require_within(given.inputs, 0, linear::kMostInputs, "inputs");
    *bytes = linear::RoundedLayout(given.rows, given.inputs, given.precision, 0).bytes;
  });
}

isobit_status isobit_linear_workspace_bytes(const isobit_linear_args* args, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    const isobit_linear_args given = read_struct(args);
    require_within(given.rows, 0, linear::kMostRows, "rows");
    const linear::Weight weight = linear::read_weight(given.weight);
    *bytes = linear::RoundedLayout(given.rows, weight.inputs, given.weight->precision,
                                   given.weight->experts)
                 .workspace_bytes();
  });
}
