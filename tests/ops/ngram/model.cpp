#include "ops/ngram/model.h"

#include <algorithm>
#include <optional>

#include "isobit/ngram.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::Tensor;
using Wide = __int128;
using Integers = std::vector<int64_t>;
using Token = std::optional<int64_t>;

Wide modulo(Wide value, Wide modulus) { return (value % modulus + modulus) % modulus; }

int64_t wrap(Wide value, int bits) {
  const Wide half = Wide{1} << (bits - 1);
  return static_cast<int64_t>(modulo(value + half, 2 * half) - half);
}

Integers integers(const Case& given, const std::string& name, Integers otherwise = {}) {
  if (!given.has_tensor(name)) return otherwise;
  const Tensor& tensor = given.tensor(name);
  const auto widened = [](auto values) { return Integers(values.begin(), values.end()); };
  if (tensor.type == "U8") return widened(tensor.as<uint8_t>());
  if (tensor.type == "U16") return widened(tensor.as<uint16_t>());
  return tensor.type == "I32" ? widened(tensor.as<int32_t>()) : widened(tensor.as<int64_t>());
}

Tensor narrowed(const tools::Shape& shape, const Integers& values) {
  return Tensor::of("I32", shape, std::vector<int32_t>(values.begin(), values.end()));
}

class Model {
 public:
  explicit Model(const Case& given)
      : given_(given),
        tokens_(integers(given, "tokens")),
        count_(std::ssize(tokens_)),
        offsets_(integers(given, "offsets", {0, count_})),
        history_(integers(given, "history")),
        slots_(integers(given, "slots")),
        fresh_(integers(given, "fresh", Integers(offsets_.size()))) {
    if (given.has_tensor("history")) length_ = given.tensor("history").shape[1];
    for (int64_t b = 0; b + 1 < std::ssize(offsets_); ++b) {
      if (!given.has_tensor("slots")) slots_.push_back(given.has_tensor("history") ? b : -1);
      if (slots_[b] >= 0 && slots_[b] >= given.tensor("history").shape[0]) {
        faults_[ISOBIT_NGRAM_FAULT_SLOT] = 1;
        slots_[b] = -1;
      }
      if (!is_sound(b)) faults_[ISOBIT_NGRAM_FAULT_OFFSETS] = 1;
    }
  }

  tools::Tensors outputs() {
    const std::string& op = given_.text("op");
    tools::Tensors made;
    if (op == "ngram_commit") {
      made["history"] = commit();
    } else if (op.starts_with("bigram")) {
      Integers pairs(count_);
      const Integers ids = bigram_ids(pairs);
      if (op == "bigram_hash") made["ids"] = narrowed({count_}, ids);
      if (op == "bigram_embed") made["out"] = with_signs(rows_of("table", {count_}, ids), pairs);
    } else {
      const tools::Shape shape{count_, given_.tensor("moduli").count()};
      if (op == "ngram_hash") made["ids"] = Tensor::of("I64", shape, ngram_ids());
      if (op == "ngram_embed") made["out"] = rows_of("table", shape, ngram_ids());
    }
    if (given_.has_attribute("report_faults")) made["faults"] = Tensor::of("U8", {8}, faults_);
    return made;
  }

 private:
  [[nodiscard]] bool is_sound(int64_t b) const {
    return offsets_[b] >= 0 && offsets_[b] <= offsets_[b + 1] && offsets_[b + 1] <= count_;
  }

  // What is known of sequence b before this batch, oldest first.
  [[nodiscard]] Integers past(int64_t b) const {
    Integers known(length_, -1);
    if (slots_[b] >= 0 && fresh_[b] == 0) {
      std::copy_n(history_.begin() + slots_[b] * length_, length_, known.begin());
    }
    return known;
  }

  // Token t and those before it, newest first. Empty for padding.
  [[nodiscard]] std::vector<Token> window(int64_t t, int64_t order) const {
    const auto next = std::ranges::upper_bound(offsets_, t);
    if (next == offsets_.begin() || next == offsets_.end()) return {};
    const int64_t b = next - offsets_.begin() - 1;
    std::vector<Token> tokens;
    for (int64_t at = t; at >= 0 && at >= offsets_[b] && at > t - order; --at) {
      tokens.emplace_back(tokens_[at]);
    }
    for (Integers known = past(b); !known.empty(); known.pop_back()) {
      tokens.push_back(known.back() == -1 ? Token{} : known.back());
    }
    tokens.resize(order);
    return tokens;
  }

  Integers bigram_ids(Integers& pairs) const {
    const int64_t modulus = given_.integer("modulus");
    const Wide current = given_.integer("current_multiplier", 36313);
    const Wide previous = given_.integer("previous_multiplier", 27191);
    Integers ids(count_);
    for (int64_t t = 0; t < count_; ++t) {
      const std::vector<Token> x = window(t, 2);
      if (x.empty()) continue;
      ids[t] = modulus;
      if (!x[1]) continue;
      ids[t] = modulo(wrap(current * *x[0], 32) ^ wrap(previous * *x[1], 32), modulus);
      pairs[t] = wrap(*x[0] ^ *x[1], 32);
    }
    return ids;
  }

  Integers mapped(std::vector<Token> x, const Integers& map) {
    if (given_.has_attribute("barrier")) {
      const auto from = x.begin() + given_.integer("barrier_from", 0);
      std::fill(std::find(from, x.end(), given_.integer("barrier")), x.end(), Token{});
    }
    Integers w;
    for (Token token : x) {
      if (token && !map.empty()) {
        const bool known = *token >= 0 && *token < std::ssize(map);
        if (!known) faults_[ISOBIT_NGRAM_FAULT_TOKEN] = 1;
        token = known ? Token{map[*token]} : Token{};
      }
      w.push_back(token.value_or(given_.integer("pad")));
    }
    return w;
  }

  Integers ngram_ids() {
    const Integers multipliers = integers(given_, "multipliers");
    const Integers moduli = integers(given_, "moduli");
    const Integers row_offsets = integers(given_, "row_offsets");
    const Integers map = integers(given_, "token_map");
    const int64_t order = given_.tensor("multipliers").shape[1];
    const int64_t columns = std::ssize(moduli);
    const bool adds = given_.text("combine") == "add";
    Integers ids(count_ * columns);
    for (int64_t t = 0; t < count_; ++t) {
      if (window(t, order).empty()) continue;
      const Integers w = mapped(window(t, order), map);
      for (int64_t c = 0; c < columns; ++c) {
        int64_t mixed = 0;
        for (int64_t k = 0; k < order; ++k) {
          const int64_t term = wrap(Wide{w[k]} * multipliers[c * order + k], 64);
          mixed = adds ? wrap(Wide{mixed} + term, 64) : mixed ^ term;
        }
        if (moduli[c] > 0) {
          ids[t * columns + c] = wrap(row_offsets[c] + modulo(mixed, moduli[c]), 64);
        } else {
          faults_[ISOBIT_NGRAM_FAULT_MODULUS] = 1;
        }
      }
    }
    return ids;
  }

  Tensor rows_of(const std::string& name, tools::Shape shape, const Integers& ids) {
    const Tensor& table = given_.tensor(name);
    shape.push_back(table.shape[1]);
    Tensor out = Tensor::make(table.type, shape);
    const int64_t bytes = tools::byte_count(table.type, {table.shape[1]});
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      if (ids[i] >= 0 && ids[i] < table.shape[0]) {
        std::copy_n(table.bytes.begin() + ids[i] * bytes, bytes, out.bytes.begin() + i * bytes);
      } else {
        faults_[ISOBIT_NGRAM_FAULT_ROW] = 1;
      }
    }
    return out;
  }

  Tensor with_signs(const Tensor& rows, Integers pairs) {
    if (!given_.has_tensor("signs")) return rows;
    for (int64_t& pair : pairs) pair = modulo(pair, given_.tensor("signs").shape[0]);
    const std::vector<double> signs = values_of(rows_of("signs", {count_}, pairs));
    std::vector<double> values = values_of(rows);
    for (size_t i = 0; i < values.size(); ++i) values[i] = round_f32(values[i] * signs[i]);
    return tensor_of(rows.type, rows.shape, values);
  }

  Tensor commit() {
    Integers history = history_;
    const Integers accepted = integers(given_, "accepted");
    for (int64_t b = 0; b + 1 < std::ssize(offsets_); ++b) {
      if (slots_[b] < 0 || !is_sound(b)) continue;
      const int64_t most = offsets_[b + 1] - offsets_[b];
      const int64_t taken = accepted.empty() ? most : std::clamp<int64_t>(accepted[b], 0, most);
      if (!accepted.empty() && taken != accepted[b]) faults_[ISOBIT_NGRAM_FAULT_ACCEPTED] = 1;
      Integers whole = past(b);
      for (int64_t j = 0; j < taken; ++j) {
        const int64_t token = tokens_[offsets_[b] + j];
        whole.push_back(token == wrap(token, 32) ? token : -1);
        if (whole.back() == -1 && j >= taken - length_) faults_[ISOBIT_NGRAM_FAULT_TOKEN] = 1;
      }
      std::copy(whole.end() - length_, whole.end(), history.begin() + slots_[b] * length_);
    }
    return narrowed(given_.tensor("history").shape, history);
  }

  const Case& given_;
  Integers tokens_;
  int64_t count_;
  Integers offsets_;
  Integers history_;
  Integers slots_;
  Integers fresh_;
  int64_t length_ = 0;
  std::vector<uint8_t> faults_ = std::vector<uint8_t>(8);
};

}  // namespace

tools::Tensors ngram_model(const Case& given) { return Model(given).outputs(); }

}  // namespace isobit::test
