// The fixed order of a sum: neighbours in pairs, then those sums likewise. It is the same whether
// the terms are all at hand, come one by one, or lie in lanes (lanes.h).
#pragma once

#include <cstdint>

#include "platform/target.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

// kCount is a power of two.
template <int kCount>
ISOBIT_DEVICE float sum_tree(const float* terms) {
  if constexpr (kCount == 1) {
    return terms[0];
  } else {
    return sum_tree<kCount / 2>(terms) + sum_tree<kCount / 2>(terms + kCount / 2);
  }
}

// Of 1, 2, 4 or 8 terms.
template <class Term>
ISOBIT_DEVICE float sum_tree(int count, const Term& term) {
  if (count == 1) return term(0);
  const float pair = term(0) + term(1);
  if (count == 2) return pair;
  const float four = pair + (term(2) + term(3));
  return count == 4 ? four : four + ((term(4) + term(5)) + (term(6) + term(7)));
}

// For terms that come one by one. Term `index` takes in the sums that wait at this many levels, the
// lowest first, and then waits at the next: one for each trailing 1, as when counting in binary.
ISOBIT_DEVICE int levels_to_take_in(uint32_t index) {
  return __builtin_popcount(index & ~(index + 1));
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
