// GPTQ's v1 stores each zero point less 1, and only a label says so. But weights are spread about
// zero, so true zero points lie about the middle of their range, and a wrong label often shows.
#pragma once

#include <cmath>
#include <map>
#include <string>

#include "checkpoint/checkpoint.h"
#include "numerics/indexing.h"

namespace isobit::tools {

class ZeroStatistics {
 public:
  // Samples the start of a layer's qzeros, until there are enough.
  void add(const SourceTensor& qzeros, int bits, bool v2) {
    Sums& sums = by_bits_[bits];
    if (sums.count >= 1 << 20) return;
    v2_ = v2;
    std::vector<uint8_t> bytes(std::min<int64_t>(qzeros.bytes, 12 << 10));
    qzeros.shard->file.read(qzeros.offset, bytes);
    const int64_t fields = 8 * std::ssize(bytes) / bits;
    bytes.push_back(0);
    for (int64_t bit = 0; bit < fields * bits; bit += bits) {
      const int field = load_unaligned<uint16_t>(&bytes[bit / 8], 0) >> bit % 8 & ((1 << bits) - 1);
      sums.values += field;
      sums.squares += field * field;
    }
    sums.count += fields;
  }

  // A warning, or nothing if the label fits or the sample cannot tell.
  [[nodiscard]] std::string contradiction() const {
    for (const auto& [bits, sums] : by_bits_) {
      const auto count = static_cast<double>(sums.count);
      const double mean = static_cast<double>(sums.values) / count;
      const double variance = static_cast<double>(sums.squares) / count - mean * mean;
      const double range = 1 << bits;
      // Zero points that are spread evenly are not a model's, and a noisy mean shows nothing.
      if (sums.count < 32 || variance > range * range / 25 || variance / count > 0.01) continue;
      // Symmetric quantizers give every group the same one.
      const double middle = variance == 0 ? range / 2 : (range - 1) / 2;
      if (std::abs(mean + (v2_ ? 1 : 0) - middle) > 0.25) continue;
      return concat("the zero points are read as ", v2_ ? "v2" : "v1",
                    ", but their mean is that of ", v2_ ? "v1" : "v2",
                    "; if the label is wrong, pass --gptq-zeros ", v2_ ? "v1" : "v2");
    }
    return "";
  }

 private:
  struct Sums {
    int64_t count = 0;
    int64_t values = 0;
    int64_t squares = 0;
  };

  std::map<int, Sums> by_bits_;
  bool v2_ = false;
};

}  // namespace isobit::tools
