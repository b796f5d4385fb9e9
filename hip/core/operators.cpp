#include "core/operators.h"

#include <algorithm>
#include <functional>

#include "core/arguments.h"
#include "core/error.h"
#include "gptq/operators.h"
#include "lut/operators.h"
#include "matmul/operators.h"
#include "mhc/operators.h"
#include "ngram/operators.h"
#include "quantize/operators.h"
#include "state/operators.h"

namespace isobit {
namespace {

template <class Op>
OperatorInfo describe() {
  return {
      Op::kName, Op::kRevision, {Op::kVariants.begin(), Op::kVariants.end()}, Op::kShapeClasses};
}

template <class Range, class Projection>
int position(const Range& range, std::string_view name, Projection projection) {
  const auto found = std::ranges::find(range, name, projection);
  return found == range.end() ? -1 : static_cast<int>(found - range.begin());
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

int find_operator(std::string_view name) {
  return position(operators(), name, &OperatorInfo::name);
}

int OperatorInfo::find_variant(std::string_view variant) const {
  return position(variants, variant, &VariantBase::name);
}

int OperatorInfo::find_shape_class(std::string_view shape_class) const {
  return position(shape_classes, shape_class, std::identity{});
}

}  // namespace isobit

const char* isobit_operator_name(int64_t index) {
  const char* name = nullptr;
  isobit::guarded(__func__, [&] {
    const auto all = isobit::operators();
    if (index >= 0 && index < std::ssize(all)) name = all[index].name.data();
  });
  return name;
}

isobit_status isobit_numerics_revision(const char* operator_name, int32_t* revision) {
  return isobit::guarded(__func__, [&] {
    isobit::require_pointer(operator_name, "operator_name");
    isobit::require_pointer(revision, "revision");
    const int index = isobit::find_operator(operator_name);
    isobit::require(index >= 0, "operator_name '", operator_name, "' is not an operator");
    *revision = isobit::operators()[index].revision;
  });
}
