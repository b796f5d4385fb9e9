// Attention on the CPU, for one item. Each lane has one query, so every order is that of a loop.
#include "ops/attention/cpu_heads.h"
#include "ops/attention/cpu_products.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::attention::HWY_NAMESPACE {

class Block {
 public:
  Block(const Attend& work, const Item& item) : work_(work), item_(item), rows_(item.rows.size()) {
    for (int row = 0; row < ceil_div(rows_, kLanes) * kLanes; ++row) {
      // Spare lanes repeat the last query.
      const Query query = item.query(work, std::min(row, rows_ - 1));
      if (row < rows_) {
        Head head(work.q.at(query.token, query.head), work.q.dtype, work.cache.width());
        gains_[row] = work.scoring.gain(head.scale_by_length().step);
        head.round_to_type(ISOBIT_F16);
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
    // Keys that no query sees add exactly nothing, so whole turns of the chains are left out.
    const Range seen = item_.keys.within({tile * kTileKeys, (tile + 1) * kTileKeys});
    keys_ = {seen.begin / kChains * kChains, ceil_div(seen.end, kChains) * kChains};
    find_places();
    widen(0, work_.cache.width());
    multiply({operand_, work_.cache.width(), 1}, keys_.size(), work_.cache.width(), queries_, rows_,
             [&](int key, int row, Floats sums)
                 HWY_ATTR { store(&scores_[key][row], hn::Mul(sums, repeat(steps_[key].key))); });
    if (work_.scoring.cap > 0) cap_scores();
    for (int row = 0; row < rows_; row += kLanes) weigh(row);

    const int columns = work_.cache.value_width();
    widen(work_.cache.key_runs, columns);
    multiply({operand_, 1, columns}, columns, keys_.size(), scores_, rows_,
             [&](int column, int row, Floats sums) HWY_ATTR {
               float* total = &totals_[column][row];
               const Floats kept = hn::Mul(load_floats(total), load_floats(keep_ + row));
               store(total, fused_multiply_add(sums, load_floats(take_ + row), kept));
             });
  }

  void write() const {
    const int columns = work_.cache.value_width();
    for (int row = 0; row < rows_; ++row) {
      const Query query = item_.query(work_, row);
      const Ending ending = item_.sequence.ending(work_, query.token, query.head, progress_[row]);
      float out[kMostWidth] = {};
      for (int d = 0; d < columns; ++d) out[d] = ending.output(totals_[d][row]);
      Head(out, ISOBIT_F32, columns).write(work_.out.at(query.token, query.head), work_.out.dtype);
    }
  }

 private:
  void find_places() {
    for (int key = 0; key < keys_.size(); ++key) {
      const bool is_seen = item_.keys.has(keys_.begin + key);
      const Place place =
          is_seen ? item_.sequence.place(work_, keys_.begin + key, item_.key_head) : Place{};
      runs_[key] = place.run;
      steps_[key] = place.steps == nullptr ? Steps{kNaN, 0} : Steps{place.steps[0], place.steps[1]};
    }
  }

  void widen(int first_run, ptrdiff_t width) {
    constexpr int kAhead = 4;
    for (int key = 0; key < keys_.size(); ++key) {
      if (key + kAhead < keys_.size()) {
        const uintptr_t later = uintptr_t{runs_[key + kAhead] + first_run} * kRunBytes;
        for (int byte = 0; byte < 2 * width; byte += 64) prefetch(work_.cache.data, later + byte);
      }
      float* to = operand_ + key * width;
      if (runs_[key] == Place::kNone) {
        std::fill_n(to, width, 0.F);
      } else {
        widen_values<numerics::F16>(work_.cache.run(runs_[key] + first_run), width, to);
      }
    }
  }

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
      const Floats score = load_floats(&scores_[key][row]);
      peak = hn::IfThenElse(hn::And(sees(key, row), hn::Or(hn::Gt(score, peak), hn::IsNaN(score))),
                            score, peak);
    }
    store(peaks, peak);
  }

  static Floats masses_at(Floats depth) {
    const Floats one = repeat(1.F);
    const Floats origin = repeat(numerics::kWholeOrigin);
    const Floats octaves = repeat(-kOctaves);
    depth = hn::IfThenElseZero(hn::Gt(depth, repeat(0.F)),
                               hn::IfThenElse(hn::Lt(depth, one), depth, one));
    const Floats shifted = fused_multiply_add(depth, octaves, origin);
    const Floats f = fused_multiply_add(depth, octaves, hn::Sub(origin, shifted));
    Floats power = fused_multiply_add(repeat(kExp2Term3), f, repeat(kExp2Term2));
    power = fused_multiply_add(power, f, repeat(kExp2Term1));
    power = fused_multiply_add(power, f, repeat(kExp2Term0));
    const Words exponent = hn::ShiftLeft<23>(hn::BitCast(kLanesOf<uint32_t>, shifted));
    return hn::BitCast(kLanesOf<float>, hn::Add(hn::BitCast(kLanesOf<uint32_t>, power), exponent));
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
        const Floats weight = hn::Mul(mass, repeat(steps_[key].value));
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
    for (int key = 0; key < keys_.size(); ++key) {
      uint16_t halves[kLanes];
      store(halves, round_to<numerics::F16>(
                        hn::Mul(load_floats(&scores_[key][row]), load_floats(weights))));
      store(&scores_[key][row], load_widened<numerics::F16>(halves));
    }
  }

  alignas(64) Lanes queries_[kMostWidth];
  Lanes totals_[kMostWidth];
  Lanes scores_[kTileKeys];
  float operand_[kTileKeys * kMostWidth + kLanes];  // The tile's keys, and then its values.
  Lanes gains_;
  Lanes keep_;
  Lanes take_;
  int32_t first_seen_[kBlockRows];
  int32_t end_seen_[kBlockRows];
  Progress progress_[kBlockRows];
  uint32_t runs_[kTileKeys];
  Steps steps_[kTileKeys];
  const Attend& work_;
  const Item& item_;
  int rows_;
  Range keys_;
};

inline void attend_to_item(const Attend& work, const Item& item) {
  Block block(work, item);
  const Range tiles = item.keys.tiles();
  for (int32_t tile = tiles.begin; tile < tiles.end; ++tile) block.add_tile(tile);
  block.write();
}

}  // namespace isobit::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
