// attention_append with norms and turns equals rms_norm, rope and a plain append.
#include "ops/attention/model.h"
#include "ops/attention/support.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Tensor;

Tensor through_separate_calls(const Case& fused, const std::string& name) {
  Tensor heads = fused.tensor(name);
  if (fused.has_tensor(name + "_norm")) {
    Case norm{fused.attributes, {{"x", heads}, {"weight", fused.tensor(name + "_norm")}}};
    norm.attributes["op"] = "rms_norm";
    norm.tensors["x"].shape = {heads.shape[0] * heads.shape[1], heads.shape[2]};
    heads.bytes = on_cpu(norm).at("y").bytes;
  }
  if (!fused.has_tensor("inv_freq")) return heads;
  Case rope{fused.attributes, {{"x", heads}}};
  rope.attributes["op"] = "rope";
  for (const char* input : {"positions", "inv_freq"}) rope.tensors[input] = fused.tensor(input);
  return on_cpu(rope).at("y");
}

class AppendFusion : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(AppendFusion);

TEST_P(AppendFusion, EqualsTheSeparateCalls) {
  int checked = 0;
  for (const tools::Recipe& recipe : tools::append_conformance_cases()) {
    const Case fused = recipe.make();
    if (!fused.has_tensor("q")) continue;
    Case plain = fused;
    plain.tensors["k"] = through_separate_calls(fused, "k");
    tools::Tensors expected = append_model(plain);
    expected["q_out"] = through_separate_calls(fused, "q");
    SCOPED_TRACE(recipe.name);
    expect_outputs(fused, expected);
    expect_outputs_from_graph(fused, expected);
    ++checked;
  }
  EXPECT_GE(checked, 5);
}

}  // namespace
}  // namespace isobit::test
