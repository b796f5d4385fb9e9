// ggml's types of whole numbers, from docs/operators/lut.md. No code is shared with hip/.
#pragma once

#include <optional>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

struct GgmlValue {
  double entry;
  double scale;
  std::optional<double> offset;

  [[nodiscard]] double value() const { return offset ? entry * scale + *offset : entry * scale; }
};

// The elements of the tensor `blocks`, or nothing unless the attribute `type` names such a type.
std::optional<std::vector<GgmlValue>> read_ggml_integers(const tools::Case& given);

}  // namespace isobit::test
