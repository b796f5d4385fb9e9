// One unit of the split kernel on its way through its jobs. It adds a job's chunks in order.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ops/matmul/jobs.h"
#include "ops/matmul/row_sources.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <int kVariant, class Decoder>
struct SplitConfig {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kSlots = kVariants[kVariant].slots;
  static constexpr int kJobs = kVariants[kVariant].outputs / kTileOutputs * kSegments;
  static constexpr int kPrefetch = kVariants[kVariant].prefetch;
  static constexpr bool kFused = kVariants[kVariant].scheme == Scheme::kFused;

  using Source =
      std::conditional_t<kFused, RowsRoundedHere<Decoder, kSlots>, RowsInSlabs<Decoder, kSlots>>;
  using Results = float[kJobs][kSlots][kTileOutputs];
};

// The state is in local variables, not members. nvcc takes an object that holds arrays apart late,
// and then fails to keep the run in a warp's uniform registers.
template <class Config, class Unit, class Decoder>
class JobSums {
  using Source = typename Config::Source;
  using Results = typename Config::Results;
  using Rows = typename Source::template Rows<Unit>;
  using Tile = Records<Unit, Decoder>;
  using Run = JobRun<Config::kThreads, Unit::kLanes>;
  static constexpr int kGroups = ceil_div(Config::kSlots, Rows::kSlots);
  static constexpr int kDepth = 2;  // Records on their way to the unit's registers.
  using Places = Place[kGroups];
  using Sums = typename Rows::Sums[kGroups];

 public:
  // prepare() runs while the first records are on their way. It fills `rows` and gives the decoder.
  template <class Prepare>
  ISOBIT_DEVICE static void run(const Work& work, const Batch& batch, const uint8_t* matrix,
                                const Prepare& prepare, const typename Source::Storage& rows,
                                Results& results) {
    Run run(work);
    const uint8_t* records = records_of_block(work, matrix);
    Tile tile;
    tile.start_at(records + run.record * Decoder::kRecordBytes);
    typename Tile::Fetched fetched[kDepth]{};
    ISOBIT_UNROLL
    for (int d = 0; d < kDepth; ++d) {
      if (run.record + d < run.end_record) fetch(tile, fetched[d]);
    }
    const auto decoder = prepare();

    Places places;
    Sums sums{};
    find_rows(work, batch, rows, run.job, places);
    run.start_job(work);
    finish_jobs(work, batch, run, places, sums, results);
    ISOBIT_NO_UNROLL
    while (run.record < run.end_record) {
      if constexpr (Config::kPrefetch > 0) {
        run.template prefetch<Decoder::kRecordBytes>(records, run.record + Config::kPrefetch,
                                                     kDepth);
      }
      ISOBIT_UNROLL
      for (int d = 0; d < kDepth && (d == 0 || run.record < run.end_record); ++d) {
        add_record(batch, Tile::decode(decoder, fetched[d]), places, sums);
        if (++run.record + kDepth <= run.end_record) fetch(tile, fetched[d]);
        if (run.record == run.job_end) finish_jobs(work, batch, run, places, sums, results);
      }
    }
  }

 private:
  ISOBIT_DEVICE static void fetch(Tile& tile, typename Tile::Fetched& fetched) {
    tile.template fetch<platform::Reuse::kNone>(fetched);
  }

  ISOBIT_DEVICE static void find_rows(const Work& work, const Batch& batch,
                                      const typename Source::Storage& rows, uint32_t job,
                                      Places& places) {
    ISOBIT_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      places[g] =
          Source::moved(Source::template place<Unit>(work, batch, rows, g * Rows::kSlots), batch,
                        static_cast<int32_t>(first_record(work, job & (work.segments - 1))));
    }
  }

  ISOBIT_DEVICE static void add_record(const Batch& batch, const typename Tile::Weights& weights,
                                       Places& places, Sums& sums) {
    ISOBIT_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      Rows(places[g]).add_to(sums[g], weights);
      places[g] = Source::moved(places[g], batch, 1);
    }
  }

  // Several at once if some segments are empty. After a tile, the rows of x start again.
  ISOBIT_DEVICE static void finish_jobs(const Work& work, const Batch& batch, Run& run,
                                        Places& places, Sums& sums, Results& results) {
    ISOBIT_NO_UNROLL
    for (; run.record == run.job_end && run.job < run.end_job; ++run.job, run.start_job(work)) {
      const bool ends_tile = ((run.job + 1) & (work.segments - 1)) == 0;
      ISOBIT_UNROLL
      for (int g = 0; g < kGroups; ++g) {
        Rows::for_each_sum(sums[g], [&](uint32_t slot, int output, float& sum) {
          slot += g * Rows::kSlots;
          if (Config::kSlots % Rows::kSlots == 0 || slot < Config::kSlots) {
            results[run.job][slot][output] = sum;
          }
          sum = 0;
        });
        if (ends_tile) places[g] = Source::moved(places[g], batch, -work.product.weight.chunks);
      }
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
