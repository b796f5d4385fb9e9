// One tile of outputs for a batch of rows, on the CPU. Each record is decoded once, and stays in
// the first-level cache while the batch's rows pass it. Totals are in the order of a record's rows.
#include "ops/linear/cpu_one_row.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {

template <class Total>
using RowTotals = Total[kTileOutputs];

inline void decode_band(const Rounded& rounded, int chunk, int32_t slot, WholeBand& band) {
  const Slab* slab = rounded.slab(chunk, slot);
  const int row = slot % kSlabRows;
  constexpr int kRowBytes = sizeof(Slab) / kSlabRows;
  prefetch_lines(slab + 1, row * kRowBytes, kBandRows * kRowBytes);
  decode_band(*slab, row, band);
}

HWY_INLINE void add_sums(const RowTotals<int32_t>& sums, float stored_ratio,
                         RowTotals<int32_t>& totals) {
  const Floats origin = repeat(numerics::kWholeOrigin);
  const Floats ratio = repeat(stored_ratio * (numerics::kGridOne * numerics::kGridOne));
  ISOBIT_UNROLL(4)
  for (int n = 0; n < kTileOutputs; n += kLanes) {
    const Floats sum = hn::ConvertTo(kLanesOf<float>, load(kLanesOf<int32_t>, &sums[n]));
    const Words term =
        hn::Sub(hn::BitCast(kLanesOf<uint32_t>, fused_multiply_add(sum, ratio, origin)),
                hn::BitCast(kLanesOf<uint32_t>, origin));
    store(&totals[n], hn::Add(load(kLanesOf<uint32_t>, &totals[n]), term));
  }
}

inline void add_band(const Product& product, int chunk, int32_t slot, int rows,
                     const WholeRecord* w, RowTotals<int32_t>* totals) {
  WholeBand x;
  Sums sums;
  decode_band(product.rounded, chunk, slot, x);
  sum_band(x, *w, rows, sums);
  const float* ratios = product.rounded.ratio(chunk, slot);
  for (int row = 0; row < rows; ++row) add_sums(sums.of[row], ratios[row], totals[row]);
}

inline void add_one_row(const Product& product, int chunk, int32_t slot, const uint8_t* record,
                        const WholeTable& table, RowTotals<int32_t>& totals) {
  const WholeRow x(*product.rounded.slab(chunk, slot), slot % kSlabRows);
  RowTotals<int32_t> sums;
  sum_one_row(product.weight, record, table, x, sums);
  add_sums(sums, *product.rounded.ratio(chunk, slot), totals);
}

inline void add_band(const Product& product, int chunk, int32_t slot, int rows,
                     const WholeRecord* w, RowTotals<int64_t>* totals) {
  WholeBand x;
  Sums first;
  Sums of_second_x;
  Sums of_second_w{};
  decode_band(product.rounded, chunk, slot, x);
  sum_band(x, w[0], rows, first);
  if (product.weight.has_second_term()) sum_band(x, w[1], rows, of_second_w);
  decode_band(product.rounded, product.weight.chunks() + chunk, slot, x);
  sum_band(x, w[0], rows, of_second_x);
  for (int row = 0; row < rows; ++row) {
    const float ratio = *product.rounded.ratio(chunk, slot + row);
    for (int n = 0; n < kTileOutputs; ++n) {
      totals[row][n] += numerics::wide_term(first.of[row][n],
                                            of_second_x.of[row][n] + of_second_w.of[row][n], ratio);
    }
  }
}

// The parts of Column for each of a tile's outputs.
struct Columns {
  float steps[kTileOutputs];
  float biases[kTileOutputs];
};

// Output::write of `count` outputs, to floats.
inline void write_floats(const Output& output, int32_t row, int32_t first, int count,
                         const RowTotals<int32_t>& totals, float unit, const Columns& columns) {
  // Even outputs have the first eight of every 16 rows.
  constexpr int kRunLanes = std::min(kLanes, 8);
  constexpr hn::FixedTag<int32_t, kRunLanes> kRun;
  int32_t in_order[kTileOutputs];
  ISOBIT_UNROLL(8)
  for (int n = 0; n < kTileOutputs; n += 2 * kRunLanes) {
    hn::StoreInterleaved2(load(kRun, &totals[row_of_output(n)]),
                          load(kRun, &totals[row_of_output(n + 1)]), kRun, &in_order[n]);
  }
  float values[kTileOutputs];
  for (int n = 0; n < kTileOutputs; n += kLanes) {
    const Ints total = load(kLanesOf<int32_t>, &in_order[n]);
    store(&values[n], fused_multiply_add(hn::ConvertTo(kLanesOf<float>, total),
                                         hn::Mul(repeat(unit), load_floats(&columns.steps[n])),
                                         load_floats(&columns.biases[n])));
  }
  numerics::with_float_format(output.dtype, [&]<class Format>(Format /*format*/) HWY_ATTR {
    round_values<Format>(values, count, output.place<typename Format::Bits>(row, first));
  });
}

template <class Total>
void write_tile(const Product& product, const Batch& batch, int32_t tile,
                const RowTotals<Total>* totals) {
  const int32_t first = tile * kTileOutputs;
  const int count = std::min(kTileOutputs, product.weight.outputs - first);
  const Weight& weight = product.weight;
  Columns columns{};
  std::memcpy(columns.steps,
              product.packed + weight.steps_offset(int64_t{batch.matrix} * weight.tiles() + tile),
              sizeof columns.steps);
  for (int n = 0; n < count && product.output.bias != nullptr; ++n) {
    columns.biases[n] = product.column(batch.matrix, first + n).bias;
  }
  for (int i = 0; i < batch.count; ++i) {
    const int32_t row = product.row_of(batch.first_slot + i);
    const float unit = product.rounded.units[batch.first_slot + i];
    if constexpr (sizeof(Total) == 4) {
      if (!product.output.takes_totals()) {
        write_floats(product.output, row, first, count, totals[i], unit, columns);
        continue;
      }
    }
    for (int n = 0; n < count; ++n) {
      product.output.write(row, first + n, totals[i][row_of_output(n)], unit,
                           {columns.steps[n], columns.biases[n]});
    }
  }
}

// `Total` is int64_t at high precision, and int32_t otherwise.
template <class Total>
void multiply_tile(const Product& product, const Batch& batch, int32_t tile) {
  constexpr int kTerms = sizeof(Total) / 4;
  // The share of the next record that each band fetches, so that memory works during the sums.
  constexpr int kBandBytes = 8 * kCacheLine * kTerms * kTerms;
  const Weight& weight = product.weight;
  const WholeTable table(product.packed);
  const int bytes = weight.record_bytes();
  const uint8_t* record =
      product.packed + weight.record_offset(int64_t{batch.matrix} * weight.tiles() + tile, 0);
  alignas(64) RowTotals<Total> totals[batch_size(kTerms)];
  std::memset(totals, 0, batch.count * sizeof totals[0]);
  WholeRecord w[kTerms];
  for (int chunk = 0; chunk < weight.chunks(); ++chunk, record += bytes) {
    if constexpr (kTerms == 1) {
      if (batch.count == 1 && takes_one_row(weight)) {
        add_one_row(product, chunk, batch.first_slot, record, table, totals[0]);
        continue;
      }
    }
    for (WholeRecord& term : w) {
      term.quarters = std::min(kQuarters, ceil_div(weight.inputs - chunk * kChunk, kQuarterInputs));
    }
    decode_record(weight, record, table, w[0]);
    if constexpr (kTerms == 2) {
      if (weight.has_second_term()) decode_dense(record + code_bytes(Coding::kDense), w[1]);
    }
    int fetched = weight.coding == Coding::kDense ? kBytesAhead : bytes;
    for (int i = 0; i < batch.count; i += kBandRows, fetched += kBandBytes) {
      if (fetched < bytes) prefetch_lines(record + bytes, fetched, kBandBytes);
      add_band(product, chunk, batch.first_slot + i, std::min(kBandRows, batch.count - i), w,
               totals + i);
    }
  }
  write_tile<Total>(product, batch, tile, totals);
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
