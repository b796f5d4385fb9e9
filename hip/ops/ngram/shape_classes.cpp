// Which row of a tuning table a call takes.
#include "ops/ngram/operators.h"

namespace isobit {

constexpr int64_t kLargeOutputBytes = 4 << 20;

int op::bigram_embed::shape_class(const Problem& problem) {
  enum { kSmall, kLarge, kSigns };
  if (problem.batch.count * problem.row_bytes < kLargeOutputBytes) return kSmall;
  return problem.signs == nullptr ? kLarge : kSigns;
}

int op::ngram_embed::shape_class(const Problem& problem) {
  enum { kSmall, kLarge };
  const int64_t bytes = problem.batch.count * problem.rule.columns * problem.row_bytes;
  return bytes < kLargeOutputBytes ? kSmall : kLarge;
}

}  // namespace isobit
