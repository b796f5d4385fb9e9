// The instruction sets that the interpreter knows.
#pragma once

#include <string_view>

#include "interpreter/fault.h"

namespace isobit::interpreter {

enum class Generation { kCdna2, kCdna3, kCdna4, kRdna3, kRdna4 };

constexpr bool is_cdna(Generation generation) { return generation < Generation::kRdna3; }

// RDNA can also run waves of 64, which HIP does not use.
constexpr int lanes_of(Generation generation) { return is_cdna(generation) ? 64 : 32; }

inline Generation generation_of(std::string_view target) {
  if (target == "gfx90a") return Generation::kCdna2;
  if (target == "gfx942") return Generation::kCdna3;
  if (target == "gfx950") return Generation::kCdna4;
  if (target.starts_with("gfx110") || target.starts_with("gfx115")) return Generation::kRdna3;
  if (target.starts_with("gfx120")) return Generation::kRdna4;
  fail("unknown target ", target);
}

}  // namespace isobit::interpreter
