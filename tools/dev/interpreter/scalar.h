// The meanings of the scalar unit's arithmetic.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "interpreter/signature.h"

namespace isobit::interpreter {

struct ScalarMeaning {
  std::string_view names;  // Separated by spaces, since generations differ in spelling.
  Signature signature;
  Flagged<u64> (*compute)(const u64* sources);
};

template <class Lambda, class Result, class... Sources, size_t... kAt>
Flagged<u64> compute_scalar(const u64* sources, Result (Lambda::* /*call*/)(Sources...) const,
                            std::index_sequence<kAt...> /*positions*/) {
  const Result result = Lambda{}(from_bits<Sources>(sources[kAt])...);
  if constexpr (std::is_same_v<Result, bool>) {
    return {0, result};
  } else if constexpr (kHasFlag<Result>) {
    return {bits_of(result.value), result.flag};
  } else {
    return {bits_of(result), false};
  }
}

// A source that the text leaves out is SCC if it is a Bit, and otherwise the destination.
template <class Lambda>
constexpr ScalarMeaning scalar(std::string_view names, Lambda /*meaning*/) {
  constexpr Signature kSignature = signature_of(&Lambda::operator());
  return {names, kSignature, [](const u64* sources) {
            return compute_scalar(sources, &Lambda::operator(),
                                  std::make_index_sequence<kSignature.count>());
          }};
}

std::span<const ScalarMeaning> scalar_meanings();

}  // namespace isobit::interpreter
