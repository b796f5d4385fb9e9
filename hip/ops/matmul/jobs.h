// How the split kernel shares out a block's work. A job is one segment of one tile. Each unit takes
// a run of jobs, whose records follow one another in memory.
#pragma once

#include <cstdint>

#include "ops/matmul/work.h"
#include "platform/lanes.h"
#include "platform/prefetch.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

ISOBIT_DEVICE uint32_t tiles_of_block(const Work& work) {
  const uint32_t left = work.last_tile + 1 - blockIdx.x * work.tiles;
  return left < work.tiles ? left : work.tiles;
}

ISOBIT_DEVICE const uint8_t* records_of_block(const Work& work, const uint8_t* matrix) {
  return matrix + work.tile_offset(blockIdx.x * work.tiles);
}

// Counted from the block's first. The formula for one tile's segments holds on across tiles.
ISOBIT_DEVICE uint32_t first_record(const Work& work, uint32_t job) {
  return segment_start(job, work.product.weight.chunks, work.product.shards);
}

// What is left of a unit's run.
template <int kThreads, int kLanes>
struct JobRun {
  uint32_t job;
  uint32_t end_job;
  uint32_t record;
  uint32_t end_record;
  uint32_t job_end = 0;  // The record after this job's last.

  ISOBIT_DEVICE explicit JobRun(const Work& work) {
    constexpr uint32_t kUnits = kThreads / kLanes;
    const uint32_t unit = platform::group_index<kLanes>();
    const uint32_t jobs = tiles_of_block(work) * work.segments;
    const uint32_t longer = jobs % kUnits;
    job = unit * (jobs / kUnits) + (unit < longer ? unit : longer);
    end_job = job + jobs / kUnits + (unit < longer ? 1 : 0);
    record = first_record(work, job);
    end_record = first_record(work, end_job);
  }

  ISOBIT_DEVICE void start_job(const Work& work) { job_end = first_record(work, job + 1); }

  // Of `count` records from `from` on, those that are in the run.
  template <int kRecordBytes>
  ISOBIT_DEVICE void prefetch(const uint8_t* records, uint32_t from, uint32_t count) const {
    if (from >= end_record || threadIdx.x % kLanes != 0) return;
    platform::prefetch_to_l2(
        records + from * kRecordBytes,
        (end_record - from < count ? end_record - from : count) * kRecordBytes);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
