// The two hashes. Each maps a position in the flattened ids to an id, by integer operations alone.
#pragma once

#include <cstdint>

#include "ops/ngram/batch.h"
#include "platform/occupancy.h"

namespace isobit::ngram {
inline namespace ISOBIT_TARGET {

struct Hashed {
  int64_t id;
  int32_t pair;  // The xor of a bigram's tokens, which selects its signs.
};

// The remainder that is never negative, from one unsigned division: ~value is -value - 1.
template <class Unsigned, class Signed>
ISOBIT_DEVICE Signed floor_mod(Signed value, Signed modulus) {
  const auto remainder = static_cast<Signed>(static_cast<Unsigned>(value < 0 ? ~value : value) %
                                             static_cast<Unsigned>(modulus));
  return value < 0 ? modulus - 1 - remainder : remainder;
}

template <bool kAligned>
struct BigramHash {
  using Id = int32_t;
  static constexpr bool kMayLeaveTable = false;
  static constexpr int kMinThreads = 0;
  Batch<kAligned> batch;
  isobit_bigram_rule rule;

  [[nodiscard]] int64_t id_count() const { return batch.count; }
  [[nodiscard]] bool is_aligned() const { return is_aligned_batch(batch); }

  ISOBIT_DEVICE Hashed operator()(int64_t t) const {
    const Sequence sequence = batch.sequence_of(t);
    if (sequence.index < 0) return {0, 0};
    const auto current = static_cast<uint32_t>(batch.token(t));
    int64_t before = 0;
    if (!batch.find_token(sequence, t - 1, before)) return {rule.modulus, 0};
    const auto previous = static_cast<uint32_t>(before);
    const auto mixed = static_cast<int32_t>((current * rule.current_multiplier) ^
                                            (previous * rule.previous_multiplier));
    return {floor_mod<uint32_t>(mixed, static_cast<int32_t>(rule.modulus)),
            static_cast<int32_t>(current ^ previous)};
  }
};

template <bool kAligned>
struct NgramHash {
  using Id = int64_t;
  static constexpr bool kMayLeaveTable = true;
  static constexpr int kMinThreads = platform::kThreadsWithoutSpills;
  static constexpr int kStepsInFlight = 4;
  Batch<kAligned> batch;
  isobit_ngram_rule rule;

  [[nodiscard]] int64_t id_count() const { return batch.count * rule.columns; }
  [[nodiscard]] bool is_aligned() const {
    return is_aligned_batch(batch) && isobit::is_aligned(rule.multipliers, 8) &&
           isobit::is_aligned(rule.moduli, 8) && isobit::is_aligned(rule.row_offsets, 8) &&
           isobit::is_aligned(rule.token_map, 4);
  }

  ISOBIT_DEVICE bool is_barrier(int64_t token, int step) const {
    return rule.barrier != ISOBIT_NGRAM_NO_BARRIER && token == rule.barrier_token &&
           (step > 0 || rule.barrier == ISOBIT_NGRAM_BARRIER_FROM_STEP_0);
  }

  // Finds the token `step` back, and says whether it counts; if not, `pad` stands in for it.
  ISOBIT_DEVICE bool read_step(Sequence sequence, int64_t t, int step, bool& blocked,
                               int64_t& token) const {
    if (step >= rule.order || blocked || !batch.find_token(sequence, t - step, token)) return false;
    blocked = is_barrier(token, step);
    if (blocked) return false;
    if (rule.token_map == nullptr || (token >= 0 && token < rule.token_map_size)) return true;
    batch.report(ISOBIT_NGRAM_FAULT_TOKEN);
    return false;
  }

  // The map's entries are far apart, so several steps wait for theirs together.
  ISOBIT_DEVICE uint64_t mix(Sequence sequence, int64_t t, int64_t column) const {
    uint64_t mixed = 0;
    bool blocked = false;
    for (int first = 0; first < rule.order; first += kStepsInFlight) {
      uint64_t multipliers[kStepsInFlight] = {};
      int64_t tokens[kStepsInFlight] = {};
      int32_t mapped[kStepsInFlight] = {};
      bool counts[kStepsInFlight];
      ISOBIT_UNROLL
      for (int k = 0; k < kStepsInFlight; ++k) {
        if (first + k < rule.order) {
          multipliers[k] = device::read_array<uint64_t, kAligned>(rule.multipliers,
                                                                  column * rule.order + first + k);
        }
        counts[k] = read_step(sequence, t, first + k, blocked, tokens[k]);
      }
      ISOBIT_UNROLL
      for (int k = 0; k < kStepsInFlight; ++k) {
        if (counts[k] && rule.token_map != nullptr) {
          mapped[k] = device::read_array<int32_t, kAligned>(rule.token_map, tokens[k]);
        }
      }
      ISOBIT_UNROLL
      for (int k = 0; k < kStepsInFlight; ++k) {
        const int64_t value = rule.token_map == nullptr ? tokens[k] : mapped[k];
        const uint64_t term = (counts[k] ? value : rule.pad) * multipliers[k];
        mixed = rule.combine == ISOBIT_NGRAM_XOR ? mixed ^ term : mixed + term;
      }
    }
    return mixed;
  }

  ISOBIT_DEVICE Hashed operator()(int64_t position) const {
    const auto t = static_cast<int64_t>(static_cast<uint64_t>(position) / rule.columns);
    const int64_t column = position - t * rule.columns;
    const auto modulus = device::read_array<int64_t, kAligned>(rule.moduli, column);
    const auto row_offset = device::read_array<uint64_t, kAligned>(rule.row_offsets, column);
    const Sequence sequence = batch.sequence_of(t);
    if (sequence.index < 0) return {0, 0};
    const auto mixed = static_cast<int64_t>(mix(sequence, t, column));
    if (modulus <= 0) {
      batch.report(ISOBIT_NGRAM_FAULT_MODULUS);
      return {0, 0};
    }
    return {static_cast<int64_t>(row_offset + floor_mod<uint64_t>(mixed, modulus)), 0};
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::ngram
