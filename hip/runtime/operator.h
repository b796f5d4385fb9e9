// An operator is a struct in namespace `op`, named as the operator is and derived from this, with:
//   kName, kRevision              raise kRevision with any change of its bits
//   run_on_cpu(), run_on_gpu()    the second is defined by ISOBIT_DEFINE_LAUNCHER
// To be tuned, it replaces the three members that follow Problem.
#pragma once

#include <array>
#include <string_view>

#include "runtime/call.h"

namespace isobit {

class ThreadPool;

template <class CheckedArguments>
struct Operator {
  using Problem = CheckedArguments;

  // Structs derived from VariantBase, the generic one first.
  static constexpr std::array kVariants{VariantBase{"generic"}};
  // The rows that it has in a tuning table.
  static constexpr auto kShapeClasses = std::to_array<std::string_view>({"any"});
  static int shape_class(const Problem& /*problem*/) { return 0; }
};

}  // namespace isobit
