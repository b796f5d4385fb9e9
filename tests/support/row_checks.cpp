#include "support/row_checks.h"

#include <cmath>

#include "harness/execute.h"
#include "harness/written_case.h"
#include "support/float_model.h"

namespace isobit::test {

tools::Case case_of(const std::string& op, const std::string& words) {
  return tools::written_case(op + "/" + words, words).make();
}

tools::Tensors on_cpu(const tools::Case& given) {
  static const Context cpu({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 1});
  return tools::execute(cpu, given);
}

std::vector<double> input_values(const tools::Case& given, const std::string& name, size_t count,
                                 double otherwise) {
  std::vector<double> kept(given.has_tensor(name) ? 0 : count, otherwise);
  if (!given.has_tensor(name)) return kept;
  const tools::Tensor& tensor = given.tensor(name);
  const int64_t pitch = tensor.shape.back();
  const int64_t padding = tensor.shape.size() > 1 ? given.integer("padding", 0) : 0;
  int64_t index = 0;
  for (const double value : values_of(tensor)) {
    if (index++ % pitch < pitch - padding) kept.push_back(value);
  }
  return kept;
}

testing::AssertionResult is_near(const tools::Tensor& got, const std::vector<double>& wanted,
                                 const std::vector<double>& slack) {
  const std::vector<double> values = values_of(got);
  if (values.size() != wanted.size()) return testing::AssertionFailure() << "the sizes differ";
  const auto rounded = [&](double x) { return decode(got.type, encode(got.type, x)); };
  for (size_t i = 0; i < values.size(); ++i) {
    const double room = std::isfinite(wanted[i]) ? slack[i] : 0;
    const bool near = std::isnan(wanted[i]) ? std::isnan(values[i])
                                            : values[i] >= rounded(wanted[i] - room) &&
                                                  values[i] <= rounded(wanted[i] + room);
    if (near) continue;
    return testing::AssertionFailure() << "element " << i << " is " << values[i] << ", which is "
                                       << values[i] - wanted[i] << " off, with a slack of " << room;
  }
  return testing::AssertionSuccess();
}

tools::Tensors unfused_outputs(const tools::Case& fused) {
  tools::Case plain = fused;
  plain.attributes.erase("rounded");
  plain.attributes.erase("keep_y");
  tools::Tensors outputs = on_cpu(plain);
  outputs.merge(on_cpu(
      {{{"op", "linear_round"}, {"precision", fused.text("rounded")}}, {{"x", outputs.at("y")}}}));
  if (fused.integer("keep_y", 1) == 0) outputs.erase("y");
  return outputs;
}

tools::Tensor rows_of(const tools::Tensor& tensor, int64_t first, int64_t count) {
  const int64_t bytes = std::ssize(tensor.bytes) / tensor.shape[0];
  const auto start = tensor.bytes.begin() + first * bytes;
  tools::Tensor part{tensor.type, tensor.shape, {start, start + count * bytes}};
  part.shape[0] = count;
  return part;
}

}  // namespace isobit::test
