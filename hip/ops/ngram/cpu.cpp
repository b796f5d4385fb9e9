// The n-gram family on the CPU. It shares the rounding with the kernels, nothing else.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <optional>

#include "base/thread_pool.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"
#include "ops/ngram/operators.h"

namespace isobit {
namespace {

constexpr int64_t kIdsPerPiece = 1 << 13;
constexpr int64_t kBytesPerPiece = 1 << 18;

int64_t floor_mod(int64_t value, int64_t modulus) {
  const int64_t remainder = value % modulus;
  return remainder < 0 ? remainder + modulus : remainder;
}

class Sequences {
 public:
  Sequences(const isobit_token_batch& batch, uint8_t* faults) : batch_(batch), faults_(faults) {
    for (int64_t b = 0; b < batch.sequences; ++b) {
      if (!is_sound(b)) report(ISOBIT_NGRAM_FAULT_OFFSETS);
      if (batch.history != nullptr && slot(b) >= batch.history_slots) {
        report(ISOBIT_NGRAM_FAULT_SLOT);
      }
    }
  }

  void report(int fault) const {
    if (faults_ != nullptr) std::atomic_ref(faults_[fault]).store(1, std::memory_order_relaxed);
  }

  [[nodiscard]] int64_t offset(int64_t b) const {
    if (batch_.offsets == nullptr) return b * batch_.count;
    return load_unaligned<int32_t>(batch_.offsets, b);
  }

  [[nodiscard]] bool is_sound(int64_t b) const {
    return 0 <= offset(b) && offset(b) <= offset(b + 1) && offset(b + 1) <= batch_.count;
  }

  [[nodiscard]] bool is_fresh(int64_t b) const {
    return batch_.fresh != nullptr && batch_.fresh[b] != 0;
  }

  // The sequence of token t, unless it is padding.
  [[nodiscard]] std::optional<int64_t> containing(int64_t t) const {
    int64_t low = 0;
    for (int64_t high = batch_.sequences + 1; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (offset(middle) <= t) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (low == 0 || low > batch_.sequences) return {};
    return low - 1;
  }

  // Null if the sequence has no slot.
  [[nodiscard]] void* history(int64_t b) const {
    if (batch_.history == nullptr || slot(b) < 0 || slot(b) >= batch_.history_slots) return nullptr;
    return reinterpret_cast<char*>(batch_.history) + slot(b) * batch_.history_length * 4;
  }

  [[nodiscard]] int64_t token(int64_t t) const {
    if (batch_.token_type == ISOBIT_U16) return load_unaligned<uint16_t>(batch_.tokens, t);
    if (batch_.token_type == ISOBIT_I32) return load_unaligned<int32_t>(batch_.tokens, t);
    return load_unaligned<int64_t>(batch_.tokens, t);
  }

  // Position t of sequence b, which is in its history if that is before its first token.
  [[nodiscard]] std::optional<int64_t> token_of(int64_t b, int64_t t) const {
    const int64_t first = std::max<int64_t>(offset(b), 0);
    if (t >= first) return token(t);
    if (history(b) == nullptr || is_fresh(b)) return {};
    const auto held = load_unaligned<int32_t>(history(b), batch_.history_length + t - first);
    if (held == -1) return {};
    return held;
  }

 private:
  [[nodiscard]] int64_t slot(int64_t b) const {
    return batch_.slots == nullptr ? b : load_unaligned<int32_t>(batch_.slots, b);
  }

  const isobit_token_batch& batch_;
  uint8_t* faults_;
};

// Calls emit(t, id, current xor previous) for each token.
template <class Problem, class Emit>
void for_each_bigram(ThreadPool& threads, const Problem& problem, int64_t grain, const Emit& emit) {
  const Sequences sequences(problem.batch, problem.faults);
  const isobit_bigram_rule& rule = problem.rule;
  threads.for_each_range(problem.batch.count, grain, [&](int64_t begin, int64_t end) {
    for (int64_t t = begin; t < end; ++t) {
      const std::optional<int64_t> b = sequences.containing(t);
      const std::optional<int64_t> before = b ? sequences.token_of(*b, t - 1) : std::nullopt;
      if (!before) {
        emit(t, b ? rule.modulus : 0, 0);
        continue;
      }
      const auto current = static_cast<uint32_t>(sequences.token(t));
      const auto previous = static_cast<uint32_t>(*before);
      const auto mixed = static_cast<int32_t>((current * rule.current_multiplier) ^
                                              (previous * rule.previous_multiplier));
      emit(t, floor_mod(mixed, rule.modulus), static_cast<int32_t>(current ^ previous));
    }
  });
}

using Window = std::array<int64_t, 64>;

void fill_window(const Sequences& sequences, const isobit_ngram_rule& rule, int64_t b, int64_t t,
                 Window& window) {
  std::fill_n(window.begin(), rule.order, rule.pad);
  for (int64_t k = 0; k < rule.order; ++k) {
    const std::optional<int64_t> token = sequences.token_of(b, t - k);
    if (!token) continue;
    const bool barrier_applies = rule.barrier == ISOBIT_NGRAM_BARRIER_FROM_STEP_0 ||
                                 (rule.barrier == ISOBIT_NGRAM_BARRIER_FROM_STEP_1 && k > 0);
    if (barrier_applies && *token == rule.barrier_token) return;
    if (rule.token_map == nullptr) {
      window[k] = *token;
    } else if (*token >= 0 && *token < rule.token_map_size) {
      window[k] = load_unaligned<int32_t>(rule.token_map, *token);
    } else {
      sequences.report(ISOBIT_NGRAM_FAULT_TOKEN);
    }
  }
}

int64_t hash_window(const Sequences& sequences, const isobit_ngram_rule& rule, const Window& window,
                    int64_t column) {
  const auto modulus = load_unaligned<int64_t>(rule.moduli, column);
  if (modulus <= 0) {
    sequences.report(ISOBIT_NGRAM_FAULT_MODULUS);
    return 0;
  }
  uint64_t mixed = 0;
  for (int64_t k = 0; k < rule.order; ++k) {
    const uint64_t term =
        window[k] * load_unaligned<uint64_t>(rule.multipliers, column * rule.order + k);
    mixed = rule.combine == ISOBIT_NGRAM_XOR ? mixed ^ term : mixed + term;
  }
  return static_cast<int64_t>(load_unaligned<uint64_t>(rule.row_offsets, column) +
                              floor_mod(static_cast<int64_t>(mixed), modulus));
}

// Calls emit(t * columns + column, id) for each id.
template <class Emit>
void for_each_ngram(ThreadPool& threads, const Sequences& sequences, int64_t count,
                    const isobit_ngram_rule& rule, int64_t grain, const Emit& emit) {
  threads.for_each_range(count, ceil_div(grain, rule.columns), [&](int64_t begin, int64_t end) {
    Window window{};
    for (int64_t t = begin; t < end; ++t) {
      const std::optional<int64_t> b = sequences.containing(t);
      if (b) fill_window(sequences, rule, *b, t, window);
      for (int64_t column = 0; column < rule.columns; ++column) {
        emit(t * rule.columns + column, b ? hash_window(sequences, rule, window, column) : 0);
      }
    }
  });
}

void multiply_rows(isobit_dtype dtype, const char* row, const char* signs, int64_t bytes,
                   char* out) {
  numerics::with_float_format(dtype, [&]<class Format>(Format) {
    using Bits = typename Format::Bits;
    for (int64_t j = 0; j < bytes / int64_t{sizeof(Bits)}; ++j) {
      store_unaligned(out, j,
                      Format::round(Format::widen(load_unaligned<Bits>(row, j)) *
                                    Format::widen(load_unaligned<Bits>(signs, j))));
    }
  });
}

}  // namespace

void op::bigram_hash::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  for_each_bigram(threads, problem, kIdsPerPiece, [&](int64_t t, int64_t id, int32_t /*pair*/) {
    store_unaligned(problem.ids, t, static_cast<int32_t>(id));
  });
}

void op::bigram_embed::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const int64_t bytes = problem.row_bytes;
  const auto gather = [&](int64_t t, int64_t id, int32_t pair) {
    const char* row = static_cast<const char*>(problem.table) + id * bytes;
    char* out = static_cast<char*>(problem.out) + t * bytes;
    if (problem.signs == nullptr) {
      std::memcpy(out, row, bytes);
      return;
    }
    const int64_t sign_row = floor_mod(pair, problem.sign_rows);
    multiply_rows(problem.dtype, row, static_cast<const char*>(problem.signs) + sign_row * bytes,
                  bytes, out);
  };
  for_each_bigram(threads, problem, ceil_div(kBytesPerPiece, bytes), gather);
}

void op::ngram_hash::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  for_each_ngram(threads, Sequences(problem.batch, problem.faults), problem.batch.count,
                 problem.rule, kIdsPerPiece,
                 [&](int64_t i, int64_t id) { store_unaligned(problem.ids, i, id); });
}

void op::ngram_embed::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const Sequences sequences(problem.batch, problem.faults);
  const int64_t bytes = problem.row_bytes;
  const auto gather = [&](int64_t i, int64_t id) {
    char* out = static_cast<char*>(problem.out) + i * bytes;
    if (id >= 0 && id < problem.table_rows) {
      std::memcpy(out, static_cast<const char*>(problem.table) + id * bytes, bytes);
    } else {
      std::memset(out, 0, bytes);
      sequences.report(ISOBIT_NGRAM_FAULT_ROW);
    }
  };
  for_each_ngram(threads, sequences, problem.batch.count, problem.rule,
                 ceil_div(kBytesPerPiece, bytes), gather);
}

// A few words for each sequence: waking the threads would cost more than the work.
void op::ngram_commit::run_on_cpu(ThreadPool& /*threads*/, const Problem& problem) {
  const Sequences sequences(problem.batch, problem.faults);
  const int64_t length = problem.batch.history_length;
  for (int64_t b = 0; b < problem.batch.sequences; ++b) {
    auto* history = static_cast<char*>(sequences.history(b));
    if (history == nullptr || !sequences.is_sound(b)) continue;
    const int64_t given = sequences.offset(b + 1) - sequences.offset(b);
    const int64_t asked =
        problem.accepted == nullptr ? given : load_unaligned<int32_t>(problem.accepted, b);
    const int64_t accepted = std::clamp<int64_t>(asked, 0, given);
    if (accepted != asked) sequences.report(ISOBIT_NGRAM_FAULT_ACCEPTED);

    if (sequences.is_fresh(b)) std::memset(history, 0xff, length * 4);
    const int64_t kept = std::max<int64_t>(length - accepted, 0);
    std::memmove(history, history + (length - kept) * 4, kept * 4);
    for (int64_t j = kept; j < length; ++j) {
      const int64_t token = sequences.token(sequences.offset(b) + accepted - length + j);
      const bool fits = token >= INT32_MIN && token <= INT32_MAX && token != -1;
      if (!fits) sequences.report(ISOBIT_NGRAM_FAULT_TOKEN);
      store_unaligned(history, j, static_cast<int32_t>(fits ? token : -1));
    }
  }
}

}  // namespace isobit
