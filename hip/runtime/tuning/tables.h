// The built-in tuning tables. They also decide which variants each architecture is compiled with.
#pragma once

#include <array>
#include <string_view>

#include "config.h"
#include "runtime/call.h"

namespace isobit::tuning {

struct Entry {
  std::string_view op;
  std::string_view shape_class;
  std::string_view variant;
};

struct Table {
  std::string_view architecture;
  std::string_view origin;
  int shared_limit;  // Bytes for one block.
  const Entry* entries;
  int size;
};

// NOLINTBEGIN(bugprone-suspicious-include)
#include "runtime/tuning/tables/gfx1100.inc"
#include "runtime/tuning/tables/gfx1201.inc"
#include "runtime/tuning/tables/gfx90a.inc"
#include "runtime/tuning/tables/gfx942.inc"
#include "runtime/tuning/tables/gfx950.inc"
#include "runtime/tuning/tables/sm_100.inc"
#include "runtime/tuning/tables/sm_120.inc"
#include "runtime/tuning/tables/sm_80.inc"
#include "runtime/tuning/tables/sm_89.inc"
#include "runtime/tuning/tables/sm_90.inc"
// NOLINTEND(bugprone-suspicious-include)

inline constexpr std::array kTables{k_sm_80,  k_sm_89,  k_sm_90,  k_sm_100,  k_sm_120,
                                    k_gfx90a, k_gfx942, k_gfx950, k_gfx1100, k_gfx1201};

// An architecture with no table runs the generic kernels, which fit in what every GPU has.
inline constexpr Table kNoTable{"", "none: generic kernels", 48 << 10, nullptr, 0};

constexpr const Table& table_for(std::string_view architecture) {
  for (const Table& table : kTables) {
    if (table.architecture == architecture) return table;
  }
  return kNoTable;
}

// Whether code for the table's architecture includes the variant.
constexpr bool includes(const Table& table, std::string_view op, const VariantBase& variant) {
  bool selected = variant.name == "generic";
  for (int i = 0; i < table.size && !selected; ++i) {
    selected = table.entries[i].op == op && table.entries[i].variant == variant.name;
  }
  return selected || (ISOBIT_TUNING != 0 && variant.shared_bytes <= table.shared_limit);
}

// The simulator has whatever any architecture has.
constexpr bool simulator_includes(std::string_view op, const VariantBase& variant) {
  for (const Table& table : kTables) {
    if (includes(table, op, variant)) return true;
  }
  return false;
}

}  // namespace isobit::tuning
