// Maps the n-gram operators to their kernels.
#include "ops/ngram/commit.h"
#include "ops/ngram/embed.h"
#include "ops/ngram/ids.h"
#include "ops/ngram/operators.h"

namespace isobit {
namespace {

void launch_bigram_embed(const Call& call, const op::bigram_embed::Problem& problem) {
  const ngram::Embedding embedding{problem.table,
                                   problem.table_rows,
                                   problem.row_bytes,
                                   problem.signs,
                                   static_cast<int32_t>(problem.sign_rows),
                                   problem.out};
  const auto launch = [&](auto format) {
    ngram::launch_embed<op::bigram_embed, ngram::BigramHash, decltype(format)>(call, problem,
                                                                               embedding);
  };
  if (problem.signs == nullptr) return launch(ngram::Bytes{});
  numerics::with_float_format(problem.dtype, launch);
}

void launch_ngram_embed(const Call& call, const op::ngram_embed::Problem& problem) {
  ngram::launch_embed<op::ngram_embed, ngram::NgramHash, ngram::Bytes>(
      call, problem,
      {problem.table, problem.table_rows, problem.row_bytes, nullptr, 0, problem.out});
}

void launch_commit(const Call& call, const op::ngram_commit::Problem& problem) {
  using Kernel = ngram::CommitKernel;
  platform::launch<op::ngram_commit, kGeneric, Kernel>(
      call, {ceil_div(problem.batch.sequences, Kernel::kThreads)},
      {{problem.batch, problem.faults}, problem.accepted});
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(bigram_hash, (ngram::launch_ids<op::bigram_hash, ngram::BigramHash>));
ISOBIT_DEFINE_LAUNCHER(ngram_hash, (ngram::launch_ids<op::ngram_hash, ngram::NgramHash>));
ISOBIT_DEFINE_LAUNCHER(bigram_embed, launch_bigram_embed);
ISOBIT_DEFINE_LAUNCHER(ngram_embed, launch_ngram_embed);
ISOBIT_DEFINE_LAUNCHER(ngram_commit, launch_commit);

}  // namespace isobit
