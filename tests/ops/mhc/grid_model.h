// `projection = grid` as docs/operators/mhc.md states it. No code is shared with hip/.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case.h"

namespace isobit::test {

class MhcGridModel {
 public:
  using Row = std::vector<float>;

  MhcGridModel(const tools::Tensor& fn, int64_t streams);

  [[nodiscard]] tools::Tensor packed() const;

  // What each slice sums in pairs: its chunks' terms for a row of fn, or its columns' squares.
  [[nodiscard]] std::vector<Row> terms(const std::vector<Row>& streams, int64_t row) const;
  [[nodiscard]] std::vector<Row> squares(const std::vector<Row>& streams) const;

 private:
  // Element k is column k % 32 of stream k / 32.
  struct Chunk {
    Row factors;
    Row steps;
    std::vector<std::vector<int16_t>> weights;
  };

  int64_t hidden_;
  std::vector<Chunk> chunks_;
};

}  // namespace isobit::test
