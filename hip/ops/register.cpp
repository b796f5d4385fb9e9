// The list of operators. Its order is that of isobit_operator_name.
#include "ops/gptq/operators.h"
#include "ops/lut/operators.h"
#include "ops/matmul/operators.h"
#include "ops/mhc/operators.h"
#include "ops/ngram/operators.h"
#include "ops/quantize/operators.h"
#include "ops/state/operators.h"
#include "runtime/operators.h"

namespace isobit {
namespace {

template <class Op>
OperatorInfo describe() {
  return {
      Op::kName, Op::kRevision, {Op::kVariants.begin(), Op::kVariants.end()}, Op::kShapeClasses};
}

}  // namespace

std::span<const OperatorInfo> operators() {
  static const std::vector<OperatorInfo> all{
      describe<op::lut_dequantize>(),   describe<op::ggml_dequantize>(),
      describe<op::mxfp4_dequantize>(), describe<op::nvfp4_dequantize>(),
      describe<op::bigram_hash>(),      describe<op::ngram_hash>(),
      describe<op::bigram_embed>(),     describe<op::ngram_embed>(),
      describe<op::ngram_commit>(),     describe<op::state_gather>(),
      describe<op::state_plan>(),       describe<op::gptq_dequantize>(),
      describe<op::mhc_pre>(),          describe<op::mhc_post>(),
      describe<op::mhc_post_pre>(),     describe<op::mhc_head>(),
      describe<op::lut_quantize>(),     describe<op::matmul_pack>(),
      describe<op::lut_matmul>(),       describe<op::matmul_combine>(),
  };
  return all;
}

}  // namespace isobit
