#include "ops/gptq/model.h"

#include <array>
#include <cmath>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Tensor;

// Gathers a field bit by bit. word_at(i) is word i of its stream.
template <class WordAt>
int field(const WordAt& word_at, int64_t index, int64_t bits) {
  int value = 0;
  for (int64_t b = 0; b < bits; ++b) {
    const int64_t position = index * bits + b;
    value += static_cast<int>(word_at(position / 32) >> (position % 32) & 1) << b;
  }
  return value;
}

class Model {
 public:
  explicit Model(const Case& given)
      : format_(given.text("format")),
        bits_(given.integer("bits")),
        qweight_(given.tensor("qweight")),
        qzeros_(given.tensor("qzeros")),
        scales_(values_of(given.tensor("scales"))),
        groups_(given.tensor("scales").shape[0]),
        columns_(given.tensor("scales").shape[1]) {
    const int64_t size = given.integer("group_size");
    for (int64_t k = 0; k < given.integer("rows"); ++k) {
      group_of_.push_back(given.has_tensor("g_idx") ? given.tensor("g_idx").as<int32_t>()[k]
                          : size == -1              ? 0
                                                    : k / size);
    }
  }

  [[nodiscard]] double at(int64_t k, int64_t n) const {
    const int64_t group = group_of_[k];
    if (group < 0 || group >= groups_) return NAN;
    return round_f32(scales_[group * columns_ + n] * (code(k, n) - zero(group, n)));
  }

 private:
  static uint32_t word(const Tensor& tensor, int64_t row, int64_t column) {
    return tensor.as<uint32_t>()[row * tensor.shape[1] + column];
  }

  static int awq_field(const Tensor& tensor, int64_t row, int64_t n) {
    constexpr std::array kNibbles{0, 4, 1, 5, 2, 6, 3, 7};
    return field([&](int64_t) { return word(tensor, row, n / 8); }, kNibbles[n % 8], 4);
  }

  [[nodiscard]] int code(int64_t k, int64_t n) const {
    if (format_ == "awq") return awq_field(qweight_, k, n);
    return field([&](int64_t i) { return word(qweight_, i, n); }, k, bits_);
  }

  [[nodiscard]] int zero(int64_t group, int64_t n) const {
    if (format_ == "awq") return awq_field(qzeros_, group, n);
    const auto stored = [&](int64_t column) {
      return field([&](int64_t i) { return word(qzeros_, group, i); }, column, bits_);
    };
    if (format_ == "v2") return stored(n);
    const int base = 1 << bits_;
    if (format_ == "v1" || bits_ == 3) return (stored(n) + 1) % base;
    // Long addition of 11...1, from the word's first field.
    int carry = 0;
    for (int64_t column = n - n % (32 / bits_); column < n; ++column) {
      carry = (stored(column) + 1 + carry) / base;
    }
    return (stored(n) + 1 + carry) % base;
  }

  std::string format_;
  int64_t bits_;
  const Tensor& qweight_;
  const Tensor& qzeros_;
  std::vector<double> scales_;
  int64_t groups_;
  int64_t columns_;
  std::vector<int64_t> group_of_;
};

}  // namespace

tools::Tensors gptq_model(const Case& given) {
  const Model model(given);
  const int64_t first_row = given.integer("row_begin", 0);
  const int64_t first_column = given.integer("column_begin", 0);
  const int64_t rows = given.integer("row_end", given.integer("rows")) - first_row;
  const int64_t columns =
      given.integer("column_end", given.tensor("scales").shape[1]) - first_column;
  const bool transposed = given.text("layout") == "nk";
  std::vector<double> values(rows * columns);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      values[transposed ? j * rows + i : i * columns + j] =
          model.at(first_row + i, first_column + j);
    }
  }
  const tools::Shape shape = transposed ? tools::Shape{columns, rows} : tools::Shape{rows, columns};
  return {{"out", tensor_of(tools::type_name(given.float_type("dtype")), shape, values)}};
}

}  // namespace isobit::test
