// The sampling operators on the CPU. A thread takes whole rows, and needs no workspace.
#include "ops/sampling/cpu.h"

#include <span>

#include "base/thread_pool.h"
#include "ops/sampling/operators.h"

#define ISOBIT_VECTOR_CODE "ops/sampling/cpu_slices.h"
#include "cpu/each_target.h"

namespace isobit {
namespace sampling {
namespace {

class SummedRow : public cpu::Row {
 public:
  explicit SummedRow(const cpu::Row& row) : cpu::Row(row) {
    const auto sum = ISOBIT_FOR_CPU_TARGET(sum_up);
    float top = -kInfinity;
    for (int s = 0; s < slice_count(); ++s) {
      slices_[s] = sum(row, s);
      top = std::max(top, slices_[s].top);
    }
    uint64_t mass = 0;
    for (int s = 0; s < slice_count(); ++s) mass += slices_[s].mass_in_row(top);
    normalizer = Normalizer::of(top, mass);
  }

  // As bits. NaN for a token that is out of range.
  [[nodiscard]] uint32_t logprob(int64_t token) const {
    return token >= 0 && token < vocabulary ? normalizer.logprob(logit(token))
                                            : numerics::F32::kNaN;
  }

  [[nodiscard]] int32_t choose(const Options& options, uint64_t random) const {
    if (!has_distribution(normalizer.top) || !options.are_valid()) return kNoToken;
    if (options.keep_best_alone()) return best_token();
    const Queue queue = Queue::of(normalizer.top, options, dtype);
    const float likely_gap = options.likely_gap();
    cpu::Histogram histogram;
    for (int s = 0; s < slice_count(); ++s) {
      ISOBIT_FOR_CPU_TARGET(add_to_histogram)(*this, s, queue, likely_gap, histogram);
    }
    Amount all{};
    for (const Amount& bucket : histogram.buckets) all = all + bucket;
    return draw(options, all, {histogram.likely, random},
                [&](const Goal& goal) { return find(queue, histogram, goal); });
  }

  Normalizer normalizer{};

 private:
  static constexpr uint32_t kMostSorted = 4096;

  [[nodiscard]] int32_t best_token() const {
    int32_t token = 0;
    while (slices_[token / kSliceTokens].top != normalizer.top) token += kSliceTokens;
    while (logit(token) != normalizer.top) ++token;
    return token;
  }

  template <class Visit>
  void visit_bucket(const Queue& queue, int bucket, const Ranks& within, const Visit& visit) const {
    std::array<uint64_t, kSliceTokens> ranks;
    for (int s = 0; s < slice_count(); ++s) {
      if (queue.gap(slices_[s].top) >= Queue::first_gap(bucket + 1)) continue;
      const int count =
          ISOBIT_FOR_CPU_TARGET(ranks_in_bucket)(*this, s, queue, bucket, ranks.data());
      for (const uint64_t rank : std::span(ranks.data(), count)) {
        if (within.hold(rank)) visit(rank);
      }
    }
  }

  // The index of the goal's bin. Those ahead of it are added to `before`.
  static int locate(const std::array<Amount, kBuckets>& bins, const Goal& goal, Amount& before) {
    int index = 0;
    for (; !goal.is_met_by(before + bins[index]); ++index) before = before + bins[index];
    return index;
  }

  // Splits the goal's bucket by rank until what is left is quick to sort.
  [[nodiscard]] Found find(const Queue& queue, const cpu::Histogram& histogram,
                           const Goal& goal) const {
    Amount before{};
    const int bucket = locate(histogram.buckets, goal, before);
    Ranks within;
    for (uint32_t count = histogram.buckets[bucket].count; count > kMostSorted;) {
      std::array<Amount, kBuckets> parts{};
      const int bits = within.part_bits();
      visit_bucket(queue, bucket, within, [&](uint64_t rank) {
        Amount& part = parts[(rank - within.first) >> bits];
        part = part + Amount{queue.mass_of(rank), 1};
      });
      const int part = locate(parts, goal, before);
      within = within.part(part, bits);
      count = parts[part].count;
    }
    std::array<uint64_t, kMostSorted> ranks;
    uint64_t* end = ranks.data();
    visit_bucket(queue, bucket, within, [&](uint64_t rank) { *end++ = rank; });
    std::sort(ranks.data(), end);
    for (const uint64_t* rank = ranks.data();; ++rank) {
      before = before + Amount{queue.mass_of(*rank), 1};
      if (goal.is_met_by(before)) return {before.mass, Queue::token(*rank)};
    }
  }

  std::array<Slice, kMostTokens / kSliceTokens> slices_;
};

// Calls body(row, its index).
template <class Args, class Body>
void for_each_row(ThreadPool& threads, const Args& args, const Body& body) {
  const int64_t row_bytes = args.logits_stride * numerics::float_bytes(args.dtype);
  threads.for_each_range(
      args.rows, ceil_div(1 << 15, args.vocabulary + kSliceTokens),
      [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
          const char* logits = static_cast<const char*>(args.logits) + index * row_bytes;
          body(SummedRow({logits, static_cast<int>(args.vocabulary), args.dtype}), index);
        }
      });
}

}  // namespace
}  // namespace sampling

void op::log_softmax::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace sampling;
  const auto write = ISOBIT_FOR_CPU_TARGET(write_logprobs);
  for_each_row(threads, problem, [&](const SummedRow& row, int64_t index) {
    for (int s = 0; s < row.slice_count(); ++s) {
      const int64_t first = index * problem.logprobs_stride + int64_t{s} * kSliceTokens;
      write(row, s, row.normalizer,
            reinterpret_cast<char*>(problem.logprobs) + first * sizeof(float));
    }
  });
}

void op::token_logprobs::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  sampling::for_each_row(threads, problem, [&](const sampling::SummedRow& row, int64_t index) {
    for (int64_t at = index * problem.chosen; at < (index + 1) * problem.chosen; ++at) {
      const int64_t token = problem.token_dtype == ISOBIT_I32
                                ? load_unaligned<int32_t>(problem.tokens, at)
                                : load_unaligned<int64_t>(problem.tokens, at);
      store_unaligned(problem.logprobs, at, row.logprob(token));
    }
  });
}

void op::sample::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace sampling;
  for_each_row(threads, problem, [&](const SummedRow& row, int64_t index) {
    const Options options = Options::of(problem, [&]<class T>(const T* array, T otherwise) {
      return array == nullptr ? otherwise : load_unaligned<T>(array, index);
    });
    const int32_t token =
        row.choose(options, numerics::philox(load_unaligned<uint64_t>(problem.seeds, index),
                                             load_unaligned<uint32_t>(problem.positions, index)));
    store_unaligned(problem.tokens, index, token);
    store_unaligned(problem.logprob, index, row.logprob(token));
  });
}

}  // namespace isobit
