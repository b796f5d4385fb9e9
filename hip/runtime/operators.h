// The register of operators.
//
// An operator is a struct in namespace `op`, named as the operator is, with:
//   Problem                       its checked arguments
//   kName, kRevision              raise kRevision with any change of its bits
//   kVariants                     an array of structs derived from VariantBase, the generic first
//   kShapeClasses, shape_class()  the rows that it has in a tuning table
//   run_on_cpu(), run_on_gpu()    the second is defined by ISOBIT_DEFINE_LAUNCHER
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/call.h"

namespace isobit {

struct OperatorInfo {
  std::string_view name;  // Null-terminated.
  int revision = 0;
  std::vector<VariantBase> variants;
  std::span<const std::string_view> shape_classes;

  // These give -1 for an unknown name.
  [[nodiscard]] int find_variant(std::string_view variant) const;
  [[nodiscard]] int find_shape_class(std::string_view shape_class) const;
};

std::span<const OperatorInfo> operators();

// The position in operators(), or -1.
int find_operator(std::string_view name);

}  // namespace isobit
