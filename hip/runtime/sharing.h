// Names the variants that launch one kernel, so that it is built once for them all.
//
// They must be launched from one kernel file. tools/dev/audit/listing.py reads these types from the
// kernel's symbol.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/tuning/targets.h"

namespace isobit {

// Bit v stands for variant v.
template <class Op, uint32_t kVariants>
struct Use {
  template <class Other>
  static constexpr bool has(int variant) {
    return std::is_same_v<Op, Other> && (kVariants >> variant & 1) != 0;
  }

  static constexpr bool is_in(const tuning::Target& target) {
    for (int v = 0; v < static_cast<int>(Op::kVariants.size()); ++v) {
      if (has<Op>(v) && tuning::includes(target, tuning::kRows<Op>, Op::kVariants, v)) return true;
    }
    return false;
  }
};

template <class... Uses>
struct SharedBy {
  template <class Op>
  static constexpr bool has(int variant) {
    return (Uses::template has<Op>(variant) || ...);
  }

  static constexpr bool is_in(const tuning::Target& target) { return (Uses::is_in(target) || ...); }
};

inline constexpr uint32_t kGenericAlone = 1U << kGeneric;

// The variants after the generic one for which `test` holds.
template <class Op, class Test>
constexpr uint32_t tuned_variants_where(const Test& test) {
  static_assert(Op::kVariants.size() <= 32);
  uint32_t found = 0;
  for (size_t v = kGeneric + 1; v < Op::kVariants.size(); ++v) {
    if (test(Op::kVariants[v])) found |= 1U << v;
  }
  return found;
}

}  // namespace isobit
