// One block finds places in a row's queue, without sorting it. The histogram gives the place's
// bucket. That is split by rank until few tokens are left, and those are compared with each other.
//
// The bucket's tokens are listed in shared memory if they fit, together with all earlier ones if
// those fit too: later places are no further back, so one pass over the row often serves them all.
#pragma once

#include "ops/sampling/histogram_kernel.h"
#include "platform/scan.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

template <int kThreads>
class Search {
  static constexpr int kPerThread = kBuckets / kThreads;
  static constexpr uint32_t kMostListed = 3072;
  static constexpr uint32_t kFew = 96;
  using MassScan = platform::BlockScan<uint64_t, kThreads>;
  using CountScan = platform::BlockScan<uint32_t, kThreads>;

  // The bucket, or the part of one, that a goal lies in.
  struct Span {
    Amount before;
    uint32_t count;
    int index;
  };

  // What the steps between two spans count.
  struct Counters {
    int32_t listed;
    int32_t few;
    uint32_t last_level;   // A level is a rank without its token.
    uint32_t first_level;  // Its complement.
  };

 public:
  struct Shared {
    uint64_t list[kMostListed];
    uint64_t few_ranks[kFew];
    uint64_t few_masses[kFew];
    Tally parts[kBuckets];
    typename MassScan::Storage mass_scan;
    typename CountScan::Storage count_scan;
    Span span;
    Counters counters;
    Found found;
  };

  // One thread's neighbouring buckets or parts.
  struct Bins {
    Amount own[kPerThread];
    Amount before;
    Amount all;
  };

  ISOBIT_DEVICE static Bins load(const Histogram& histogram) {
    Bins bins{};
    ISOBIT_UNROLL
    for (int k = 0; k < kPerThread; ++k) {
      bins.own[k] = {histogram.masses[own_bin(k)], histogram.counts[own_bin(k)]};
    }
    return bins;
  }

  ISOBIT_DEVICE Search(const Row& row, const Queue& queue, const Bins& buckets, Shared& shared)
      : row_(row), queue_(queue), shared_(shared), buckets_(buckets) {
    scan(buckets_, {});
  }

  [[nodiscard]] ISOBIT_DEVICE Amount all() const { return buckets_.all; }

  ISOBIT_DEVICE Found find(const Goal& goal) {
    Span span = locate(buckets_, goal);
    bucket_ = span.index;
    ranks_ = {};
    if (!is_listed() && span.count <= kMostListed) fill_list(span);
    while (span.count > kFew) span = split(span, goal);
    return compare_few(span, goal);
  }

 private:
  ISOBIT_DEVICE static int own_bin(int k) { return static_cast<int>(threadIdx.x) * kPerThread + k; }

  ISOBIT_DEVICE void scan(Bins& bins, const Amount& start) {
    Amount sum{};
    ISOBIT_UNROLL
    for (const Amount& own : bins.own) sum = sum + own;
    const auto masses = MassScan::sum(sum.mass, shared_.mass_scan);
    const auto counts = CountScan::sum(sum.count, shared_.count_scan);
    bins.before = start + Amount{masses.before, counts.before};
    bins.all = {masses.total, counts.total};
  }

  ISOBIT_DEVICE Span locate(const Bins& bins, const Goal& goal) {
    Amount before = bins.before;
    ISOBIT_UNROLL
    for (int k = 0; k < kPerThread; ++k) {
      if (goal.lies_in(before, bins.own[k])) {
        shared_.span = {before, bins.own[k].count, own_bin(k)};
        shared_.counters = {};
      }
      before = before + bins.own[k];
    }
    __syncthreads();
    return shared_.span;
  }

  // Calls visit(rank) on each token of these buckets. Most tokens are in none, and most slices of
  // a model's logits need not be read.
  template <class Visit>
  ISOBIT_DEVICE void visit_row(int first_bucket, int last_bucket, const Visit& visit) const {
    const float near = Queue::first_gap(first_bucket);
    const float far = Queue::first_gap(last_bucket + 1);
    for_own_slices<kThreads>(row_, [&](int slice) {
      if (queue_.gap(row_.slices[slice].top) >= far) return;
      const Share share = row_.load(slice);
      uint32_t hits = 0;
      ISOBIT_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        const float gap = queue_.gap(share.logits[i]);
        if (gap >= near && gap < far) hits |= 1U << i;
      }
      for (; hits != 0; hits &= hits - 1) {
        const int token = share.token(__builtin_popcount(~hits & (hits - 1)));
        visit(queue_.rank(row_.logit(token), token));
      }
    });
  }

  [[nodiscard]] ISOBIT_DEVICE bool is_listed() const {
    return bucket_ >= first_listed_ && bucket_ <= last_listed_;
  }

  ISOBIT_DEVICE void fill_list(const Span& span) {
    const bool from_start = span.before.count + span.count <= kMostListed;
    first_listed_ = from_start ? 0 : bucket_;
    last_listed_ = bucket_;
    listed_ = span.count + (from_start ? span.before.count : 0);
    visit_row(first_listed_, last_listed_, [&](uint64_t rank) {
      shared_.list[platform::take_from(shared_.counters.listed, 1)] = rank;
    });
    __syncthreads();
  }

  // Calls visit(rank) on each token of the span.
  template <class Visit>
  ISOBIT_DEVICE void visit_span(const Visit& visit) const {
    if (!is_listed()) {
      return visit_row(bucket_, bucket_, [&](uint64_t rank) {
        if (ranks_.hold(rank)) visit(rank);
      });
    }
    for (uint32_t i = threadIdx.x; i < listed_; i += kThreads) {
      const uint64_t rank = shared_.list[i];
      if (ranks_.hold(rank) && Queue::bucket(queue_.gap_of(rank)) == bucket_) visit(rank);
    }
  }

  // Drops the levels that no token of the span has, so that one split is nearly always enough.
  ISOBIT_DEVICE void tighten() {
    uint32_t last = 0;
    uint32_t first = 0;
    visit_span([&](uint64_t rank) {
      const auto level = static_cast<uint32_t>(rank >> kTokenBits);
      last = device::larger(last, level);
      first = device::larger(first, ~level);
    });
    if (last != 0) {
      platform::raise_to(shared_.counters.last_level, last);
      platform::raise_to(shared_.counters.first_level, first);
    }
    __syncthreads();
    const uint64_t from = uint64_t{~shared_.counters.first_level} << kTokenBits;
    const uint64_t to = (uint64_t{shared_.counters.last_level} << kTokenBits) + row_.vocabulary - 1;
    ranks_ = {from > ranks_.first ? from : ranks_.first, to < ranks_.last ? to : ranks_.last};
  }

  ISOBIT_DEVICE Span split(const Span& span, const Goal& goal) {
    ISOBIT_UNROLL
    for (int k = 0; k < kPerThread; ++k) shared_.parts[own_bin(k)] = {};
    tighten();
    const int bits = ranks_.part_bits();
    visit_span([&](uint64_t rank) {
      shared_.parts[(rank - ranks_.first) >> bits].add(queue_.mass_of(rank));
    });
    __syncthreads();
    Bins parts;
    ISOBIT_UNROLL
    for (int k = 0; k < kPerThread; ++k) parts.own[k] = shared_.parts[own_bin(k)].total();
    scan(parts, span.before);
    const Span part = locate(parts, goal);
    ranks_ = ranks_.part(part.index, bits);
    return part;
  }

  ISOBIT_DEVICE Found compare_few(const Span& span, const Goal& goal) {
    visit_span([&](uint64_t rank) {
      const int32_t slot = platform::take_from(shared_.counters.few, 1);
      shared_.few_ranks[slot] = rank;
      shared_.few_masses[slot] = queue_.mass_of(rank);
    });
    __syncthreads();
    if (threadIdx.x < span.count) {
      const uint64_t rank = shared_.few_ranks[threadIdx.x];
      const Amount own{shared_.few_masses[threadIdx.x], 1};
      Amount before = span.before;
      for (uint32_t i = 0; i < span.count; ++i) {
        const uint64_t mass = shared_.few_masses[i];
        if (shared_.few_ranks[i] < rank) before = before + Amount{mass, 1};
      }
      if (goal.lies_in(before, own)) shared_.found = {before.mass + own.mass, Queue::token(rank)};
    }
    __syncthreads();
    return shared_.found;
  }

  Row row_;
  Queue queue_;
  Shared& shared_;
  Bins buckets_;
  // The span's tokens are those of this bucket that have one of these ranks.
  int bucket_ = 0;
  Ranks ranks_;
  int first_listed_ = 0;
  int last_listed_ = -1;
  uint32_t listed_ = 0;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
