// Attention on the CPU, for the few queries of a decode step, which would leave most of a Block's
// lanes idle. Here a lane has a key or a column. The products are exact, so their order is free.
#if defined(ISOBIT_ATTENTION_CPU_FEW_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_ATTENTION_CPU_FEW_H
#undef ISOBIT_ATTENTION_CPU_FEW_H
#else
#define ISOBIT_ATTENTION_CPU_FEW_H
#endif

#include "ops/attention/cpu_tile.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

class Few {
 public:
  static constexpr int kMostRows = kLanes / 2;

  static bool takes(const Attend& work, const Item& item) {
    return item.rows.size() <= kMostRows && work.cache.width() % kLanes == 0 &&
           work.cache.value_width() % kLanes == 0;
  }

  Few(const Attend& work, const Item& item) : work_(work), item_(item) {
    for (int index = 0; index < item.rows.size(); ++index) {
      Row& row = rows_[index];
      const Query query = item.query(work, index);
      const Head head = round_query(work, query, row.gain);
      for (int d = 0; d < work.cache.width(); ++d) row.query[d] = head[d];
      row.seen = item.sequence.seen(work, query.token, query.token);
      std::fill_n(row.totals, work.cache.value_width(), 0.F);
    }
  }

  void add_tile(int32_t tile) {
    keys_ = tile_.open(tile, std::max<int>(kLanes, kChains));
    const float* keys = tile_.widen_keys();
    for (int index = 0; index < item_.rows.size(); ++index) score(rows_[index], keys);
    const float* values = tile_.widen_values();
    for (int index = 0; index < item_.rows.size(); ++index) {
      add_values(rows_[index], weigh(rows_[index]), values);
    }
  }

  void write() const {
    for (int index = 0; index < item_.rows.size(); ++index) {
      write_output(work_, item_, index, rows_[index].progress, rows_[index].totals, 1);
    }
  }

 private:
  struct Row {
    alignas(64) float query[kMostWidth];
    float totals[kMostWidth];
    float scores[kTileKeys];
    float gain;
    Range seen;
    Progress progress;
  };

  void score(Row& row, const float* keys) const {
    const ptrdiff_t width = work_.cache.width();
    for (int key = 0; key < keys_.size(); key += kLanes, keys += kLanes * width) {
      Floats sums[kLanes];
      ISOBIT_UNROLL(16)
      for (Floats& sum : sums) sum = repeat(0.F);
      for (int d = 0; d < width; d += kLanes) {
        const Floats query = load_floats(row.query + d);
        ISOBIT_UNROLL(16)
        for (int i = 0; i < kLanes; ++i) {
          sums[i] = hn::MulAdd(query, load_floats(keys + i * width + d), sums[i]);
        }
      }
      // Each step halves the vectors and the lanes of a key. At the end lane i is key i's.
      ISOBIT_UNROLL(16)
      for (int i = 0; i < kLanes - 1; ++i) {
        const Floats first = sums[2 * i % kLanes];
        const Floats second = sums[(2 * i + 1) % kLanes];
        sums[i] = hn::Add(hn::ConcatEven(kLanesOf<float>, second, first),
                          hn::ConcatOdd(kLanesOf<float>, second, first));
      }
      store(row.scores + key, hn::Mul(sums[kLanes - 2], load_floats(tile_.key_steps + key)));
    }
    for (int key = 0; work_.scoring.cap > 0 && key < keys_.size(); ++key) {
      row.scores[key] = numerics::tanh(row.scores[key] * row.gain);
    }
  }

  [[nodiscard]] auto sees(const Row& row, int key) const {
    const Ints positions = hn::Iota(kLanesOf<int32_t>, keys_.begin + key);
    return hn::RebindMask(kLanesOf<float>, hn::AndNot(hn::Lt(positions, repeat(row.seen.begin)),
                                                      hn::Lt(positions, repeat(row.seen.end))));
  }

  // NaN if any is.
  [[nodiscard]] float find_peak(const Row& row) const {
    Floats peaks = repeat(kMasked);
    for (int key = 0; key < keys_.size(); key += kLanes) {
      peaks = raise_peaks(peaks, load_floats(row.scores + key), sees(row, key));
    }
    float lanes[kLanes];
    store(lanes, peaks);
    float peak = kMasked;
    for (const float lane : lanes) peak = lane > peak || numerics::is_nan(lane) ? lane : peak;
    return peak;
  }

  [[nodiscard]] float sum_in_chains(const float* terms) const {
    float chains[kChains] = {};
    for (int key = 0; key < keys_.size(); key += kChains) {
      for (int chain = 0; chain < kChains; ++chain) chains[chain] += terms[key + chain];
    }
    for (ptrdiff_t count = kChains / 2; count > 0; count /= 2) {
      for (ptrdiff_t i = 0; i < count; ++i) chains[i] = chains[2 * i] + chains[2 * i + 1];
    }
    return chains[0];
  }

  // Turns the scores into weights on the grid.
  Blend weigh(Row& row) const {
    const float peak = find_peak(row);
    const float slope = work_.scoring.slope(row.gain);
    const float top = top_above(peak * slope);
    float masses[kTileKeys];
    for (int key = 0; key < keys_.size(); key += kLanes) {
      const Floats depth =
          fused_multiply_add(load_floats(row.scores + key), repeat(slope * (-1 / kOctaves)),
                             repeat(top * (1 / kOctaves)));
      const Floats mass = hn::IfThenElseZero(sees(row, key), masses_at(depth));
      store(masses + key, mass);
      store(row.scores + key, hn::Mul(mass, load_floats(tile_.value_steps + key)));
    }
    const float weight = sum_in_chains(row.scores);
    const Floats gain = repeat(TileHead::gain_of(weight));
    for (int key = 0; key < keys_.size(); key += kLanes) put_on_grid(row.scores + key, gain);
    const bool sound = !numerics::is_nan(peak) && numerics::is_finite(row.gain);
    return row.progress.add(
        {top, sound ? sum_in_chains(masses) : kNaN, TileHead::worth_of(weight)});
  }

  void add_values(Row& row, const Blend& blend, const float* values) const {
    const ptrdiff_t columns = work_.cache.value_width();
    for (int column = 0; column < columns; column += kLanes) {
      Floats sums[kChains];  // So that no addition waits for the last.
      ISOBIT_UNROLL(8)
      for (Floats& sum : sums) sum = repeat(0.F);
      for (int key = 0; key < keys_.size(); key += kChains) {
        const float* rows = values + key * columns + column;
        ISOBIT_UNROLL(8)
        for (int i = 0; i < kChains; ++i) {
          sums[i] =
              hn::MulAdd(repeat(row.scores[key + i]), load_floats(rows + i * columns), sums[i]);
        }
      }
      ISOBIT_UNROLL(8)
      for (int i = 1; i < kChains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
      const Floats kept = hn::Mul(load_floats(row.totals + column), repeat(blend.keep));
      store(row.totals + column, fused_multiply_add(sums[0], repeat(blend.take), kept));
    }
  }

  Row rows_[kMostRows];
  const Attend& work_;
  const Item& item_;
  Range keys_;
  CachedTile tile_{work_, item_};
};

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
