// The architectures that have a built-in table, and which variants each is compiled with.
#pragma once

#include <array>
#include <string_view>

#include "config.h"
#include "runtime/call.h"
#include "runtime/tuning/rows.h"

namespace isobit::tuning {

struct Target {
  std::string_view architecture;
  std::string_view table;  // Whose rows it takes: its own, or those of a close relative.
  int shared_limit;        // Bytes for one block.
  // Where GPUs with less shared memory run the same code: the table for rows that do not fit them.
  std::string_view fallback;
  std::string_view origin;
};

inline constexpr auto kTargets = std::to_array<Target>({
#include "runtime/tuning/targets.inc"  // NOLINT(bugprone-suspicious-include)
});

// An architecture with no table runs the generic kernels, which fit in what every GPU has.
constexpr Target target_for(std::string_view architecture) {
  for (const Target& target : kTargets) {
    if (target.architecture == architecture) return target;
  }
  return {"", "", 48 << 10, "", "none: generic kernels"};
}

// Whether code for the target includes variant `index` of an operator.
template <class Variants>
constexpr bool includes(const Target& target, std::span<const Row> rows, const Variants& variants,
                        int index) {
  const VariantBase& variant = variants[index];
  if (index == kGeneric) return true;
  if (!variant.only_on.empty() && variant.only_on != target.architecture) return false;
  if (ISOBIT_TUNING != 0 && variant.shared_bytes <= target.shared_limit) return true;
  for (const Row& row : rows) {
    if (row.variant != variant.name) continue;
    if (row.serves(target.table)) return true;
    if (!row.serves(target.fallback)) continue;
    for (const VariantBase& own : variants) {
      if (own.name == choice(rows, target.table, row.shape_class) &&
          own.shared_bytes > target_for(target.fallback).shared_limit) {
        return true;
      }
    }
  }
  return false;
}

// The simulator has whatever any architecture has.
template <class Variants>
constexpr bool simulator_includes(std::span<const Row> rows, const Variants& variants, int index) {
  for (const Target& target : kTargets) {
    if (includes(target, rows, variants, index)) return true;
  }
  return false;
}

}  // namespace isobit::tuning
