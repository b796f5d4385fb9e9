// Attention on the CPU, for many queries. Each lane has one query, so every order is that of a
// loop.
#if defined(ISOBIT_ATTENTION_CPU_BLOCK_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_ATTENTION_CPU_BLOCK_H
#undef ISOBIT_ATTENTION_CPU_BLOCK_H
#else
#define ISOBIT_ATTENTION_CPU_BLOCK_H
#endif

#include "ops/attention/cpu_products.h"
#include "ops/attention/cpu_tile.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

class Block {
 public:
  Block(const Attend& work, const Item& item) : work_(work), item_(item), rows_(item.rows.size()) {
    for (int row = 0; row < ceil_div(rows_, kLanes) * kLanes; ++row) {
      // Spare lanes repeat the last query.
      const Query query = item.query(work, std::min(row, rows_ - 1));
      if (row < rows_) {
        const Head head = round_query(work, query, gains_[row]);
        for (int d = 0; d < work.cache.width(); ++d) queries_[d][row] = head[d];
      } else {
        gains_[row] = gains_[row - 1];
        for (int d = 0; d < work.cache.width(); ++d) queries_[d][row] = 0;
      }
      const Range seen = item.sequence.seen(work, query.token, query.token);
      first_seen_[row] = seen.begin;
      end_seen_[row] = seen.end;
      for (int d = 0; d < work.cache.value_width(); ++d) totals_[d][row] = 0;
    }
  }

  void add_tile(int32_t tile) {
    keys_ = tile_.open(tile, kChains);
    const float* keys = tile_.widen_keys();
    multiply({keys, work_.cache.width(), 1}, keys_.size(), work_.cache.width(), queries_, rows_,
             [&](int key, int row, Floats sums) HWY_ATTR {
               store(&scores_[key][row], hn::Mul(sums, repeat(tile_.key_steps[key])));
             });
    if (work_.scoring.cap > 0) cap_scores();
    for (int row = 0; row < rows_; row += kLanes) weigh(row);

    const int columns = work_.cache.value_width();
    multiply({tile_.widen_values(), 1, columns}, columns, keys_.size(), scores_, rows_,
             [&](int column, int row, Floats sums) HWY_ATTR {
               float* total = &totals_[column][row];
               const Floats kept = hn::Mul(load_floats(total), load_floats(keep_ + row));
               store(total, fused_multiply_add(sums, load_floats(take_ + row), kept));
             });
  }

  void write() const {
    for (int row = 0; row < rows_; ++row) {
      write_output(work_, item_, row, progress_[row], &totals_[0][row], kBlockRows);
    }
  }

 private:
  void cap_scores() {
    for (int key = 0; key < keys_.size(); ++key) {
      for (int row = 0; row < rows_; ++row) {
        scores_[key][row] = numerics::tanh(scores_[key][row] * gains_[row]);
      }
    }
  }

  [[nodiscard]] auto sees(int key, int row) const {
    const Ints position = repeat(keys_.begin + key);
    return hn::RebindMask(kLanesOf<float>,
                          hn::AndNot(hn::Lt(position, load(kLanesOf<int32_t>, first_seen_ + row)),
                                     hn::Lt(position, load(kLanesOf<int32_t>, end_seen_ + row))));
  }

  // NaN if any is.
  void find_peaks(int row, float (&peaks)[kLanes]) const {
    Floats peak = repeat(kMasked);
    for (int key = 0; key < keys_.size(); ++key) {
      peak = raise_peaks(peak, load_floats(&scores_[key][row]), sees(key, row));
    }
    store(peaks, peak);
  }

  static void store_tree(Floats (&chains)[kChains], float (&sums)[kLanes]) {
    for (ptrdiff_t count = kChains / 2; count > 0; count /= 2) {
      for (ptrdiff_t i = 0; i < count; ++i) chains[i] = hn::Add(chains[2 * i], chains[2 * i + 1]);
    }
    store(sums, chains[0]);
  }

  // Turns a vector of queries' scores into weights on the grid.
  void weigh(int row) {
    float peaks[kLanes];
    float tops[kLanes];
    float slopes[kLanes];
    find_peaks(row, peaks);
    for (int i = 0; i < kLanes; ++i) {
      slopes[i] = work_.scoring.slope(gains_[row + i]);
      tops[i] = top_above(peaks[i] * slopes[i]);
    }

    const Floats slope = hn::Mul(load_floats(slopes), repeat(-1 / kOctaves));
    const Floats top = hn::Mul(load_floats(tops), repeat(1 / kOctaves));
    Floats mass_chains[kChains];
    Floats weight_chains[kChains];
    for (int chain = 0; chain < kChains; ++chain) {
      Floats masses = repeat(0.F);
      Floats weights = masses;
      for (int key = chain; key < keys_.size(); key += kChains) {
        const Floats depth = fused_multiply_add(load_floats(&scores_[key][row]), slope, top);
        const Floats mass = hn::IfThenElseZero(sees(key, row), masses_at(depth));
        const Floats weight = hn::Mul(mass, repeat(tile_.value_steps[key]));
        store(&scores_[key][row], weight);
        masses = hn::Add(masses, mass);
        weights = hn::Add(weights, weight);
      }
      mass_chains[chain] = masses;
      weight_chains[chain] = weights;
    }

    float masses[kLanes];
    float weights[kLanes];
    store_tree(mass_chains, masses);
    store_tree(weight_chains, weights);
    for (int i = 0; i < kLanes; ++i) {
      const bool sound = !numerics::is_nan(peaks[i]) && numerics::is_finite(gains_[row + i]);
      const Blend blend = progress_[row + i].add(
          {tops[i], sound ? masses[i] : kNaN, TileHead::worth_of(weights[i])});
      keep_[row + i] = blend.keep;
      take_[row + i] = blend.take;
      weights[i] = TileHead::gain_of(weights[i]);
    }
    for (int key = 0; key < keys_.size(); ++key)
      put_on_grid(&scores_[key][row], load_floats(weights));
  }

  alignas(64) Lanes queries_[kMostWidth];
  Lanes totals_[kMostWidth];
  Lanes scores_[kTileKeys];
  Lanes gains_;
  Lanes keep_;
  Lanes take_;
  int32_t first_seen_[kBlockRows];
  int32_t end_seen_[kBlockRows];
  Progress progress_[kBlockRows];
  const Attend& work_;
  const Item& item_;
  int rows_;
  Range keys_;
  CachedTile tile_{work_, item_};
};

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
