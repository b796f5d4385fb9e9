#include "formats/rounded.h"

namespace isobit::linear {

RoundedLayout::RoundedLayout(int64_t rows, int64_t inputs, isobit_precision precision,
                             int64_t experts)
    : grouped(experts != 0),
      slots(kSlabRows *
            most_batches(static_cast<int32_t>(rows), static_cast<int32_t>(experts), kSlabRows)) {
  const int64_t chunks = ceil_div(inputs, kChunk) * slots;
  ratios = (precision == ISOBIT_PRECISION_HIGH ? 2 : 1) * chunks * kChunk * 2;
  units = ratios + 4 * chunks;
  row_of_slot = units + int64_t{4} * slots;
  batches = row_of_slot + (grouped ? int64_t{4} * slots : 0);
  bytes = batches + (grouped ? (slots / kSlabRows + 1) * int64_t{sizeof(Batch)} : 0);
}

Rounded RoundedLayout::at(void* start) const {
  auto* first = static_cast<uint8_t*>(start);
  Rounded rounded{static_cast<Slab*>(start), reinterpret_cast<float*>(first + ratios),
                  reinterpret_cast<float*>(first + units), slots};
  if (grouped) {
    rounded.row_of_slot = reinterpret_cast<int32_t*>(first + row_of_slot);
    rounded.used = reinterpret_cast<int32_t*>(first + batches);
    rounded.batches = reinterpret_cast<Batch*>(first + batches) + 1;
  }
  return rounded;
}

RoundedOutput RoundedOutput::at(void* start, int64_t rows, int64_t inputs,
                                isobit_precision precision) {
  if (start == nullptr) return {};
  return {RoundedLayout(rows, inputs, precision, 0).at(start),
          static_cast<int32_t>(ceil_div(inputs, kChunk)),
          precision == ISOBIT_PRECISION_HIGH ? 2 : 1};
}

}  // namespace isobit::linear
