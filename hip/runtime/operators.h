// What the tuner and the tools know of each operator.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/call.h"
#include "runtime/tuning/rows.h"

namespace isobit {

struct OperatorInfo {
  std::string_view name;  // Null-terminated.
  int revision = 0;
  std::vector<VariantBase> variants;
  std::span<const std::string_view> shape_classes;
  std::span<const tuning::Row> rows;

  // These give -1 for an unknown name.
  [[nodiscard]] int find_variant(std::string_view variant) const;
  [[nodiscard]] int find_shape_class(std::string_view shape_class) const;
};

std::span<const OperatorInfo> operators();

// The position in operators(), or -1.
int find_operator(std::string_view name);

}  // namespace isobit
