// The operators on four dimensions, against a model that visits each element by its four indices.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

using tools::Tensor;
using Four = std::array<int64_t, 4>;

std::string text_of(const Four& numbers) {
  return concat(numbers[0], "x", numbers[1], "x", numbers[2], "x", numbers[3]);
}

struct View {
  Four sizes;
  Four strides;
  int64_t offset;
  Tensor memory;

  // Each index is taken modulo its size.
  [[nodiscard]] int64_t place(const Four& index) const {
    int64_t at = offset;
    for (int d = 0; d < 4; ++d) at += index[d] % sizes[d] * strides[d];
    return at;
  }
  [[nodiscard]] int width() const { return tools::type_bits(memory.type) / 8; }
  [[nodiscard]] uint64_t bits(const Four& index) const {
    uint64_t value = 0;
    std::memcpy(&value, &memory.bytes[place(index) * width()], width());
    return value;
  }
  [[nodiscard]] double value(const Four& index) const { return decode(memory.type, bits(index)); }
  void set(const Four& index, uint64_t value) {
    std::memcpy(&memory.bytes[place(index) * width()], &value, width());
  }
  void add_to(tools::Case& given, const std::string& name) const {
    given.tensors[name] = memory;
    given.attributes[name + "_shape"] = text_of(sizes);
    given.attributes[name + "_strides"] = text_of(strides);
    given.attributes[name + "_offset"] = concat(offset);
  }
};

template <class Body>
void for_each_index(const Four& sizes, const Body& body) {
  const auto [batches, planes, rows, width] = sizes;
  for (int64_t i = 0; i < batches * planes * rows * width; ++i) {
    body(Four{i / width / rows / planes, i / width / rows % planes, i / width % rows, i % width});
  }
}

uint64_t converted(const View& from, const Four& index, const View& to) {
  if (from.memory.type == to.memory.type) return from.bits(index);
  return encode(to.memory.type, from.value(index));
}

// A case, and the output that the model gives.
struct Trial {
  tools::Case given;
  tools::Tensors wanted;
};

// Draws trials. Every other one has rows of aligned vectors, which have a kernel of their own.
class Trials {
 public:
  explicit Trials(const std::string& op) : op_(op), random_(op) {}

  Trial next() {
    in_vectors_ = !in_vectors_;
    const int64_t width =
        in_vectors_ ? 8 * random_.between(1, 6) : pick<int64_t>({1, 1, 6, 19, 48});
    return with_sizes(
        {pick<int64_t>({1, 1, 4}), pick<int64_t>({1, 2, 4}), random_.between(1, 6), width});
  }

  Trial with_sizes(const Four& sizes) {
    Trial trial{{{{"op", op_}}}};
    if (op_ == "arithmetic") {
      draw_arithmetic(trial, sizes);
      return trial;
    }
    const bool integers = random_.between(0, 5) == 0;
    const std::string from = integers ? "I32" : float_type();
    const std::string to = integers ? "I32" : float_type();
    if (op_ == "copy") draw_copy(trial, view(from, sizes), view(to, sizes));
    const Four table{sizes[0], sizes[1], sizes[2] + 2, sizes[3]};
    if (op_ == "gather_rows") draw_gather(trial, view(from, table), view(to, sizes));
    if (op_ == "scatter_rows") draw_scatter(trial, view(from, sizes), view(to, table));
    return trial;
  }

 private:
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[random_.between(0, std::ssize(options) - 1)];
  }
  std::string float_type() { return pick({"F32", "F32", "F16", "BF16"}); }
  int64_t divisor_of(int64_t size) {
    const int64_t divisor = pick<int64_t>({1, size, size, size / 2, size / 3});
    return divisor > 0 && size % divisor == 0 ? divisor : size;
  }

  // Its dimensions lie in any order, with or without gaps.
  View view(const std::string& type, const Four& sizes) {
    std::array order{3, 2, 1, 0};
    const int first = in_vectors_ ? 1 : 0;
    for (int k = random_.between(0, 1) == 0 ? 4 : first; k < 4; ++k) {
      std::swap(order[k], order[random_.between(first, k)]);
    }
    const auto gap = [&] { return pick<int64_t>({0, 0, in_vectors_ ? 8 : 1}); };
    View made{sizes, {}, gap()};
    int64_t span = 1;
    for (const int d : order) {
      made.strides[d] = span + (in_vectors_ && d == 3 ? 0 : gap());
      span = made.strides[d] * sizes[d];
    }
    const tools::Shape shape{made.offset + span};
    made.memory = type[0] == 'I' ? random_.bytes(type, shape) : random_.normal(type, shape, 3);
    if (type[0] != 'I') random_.add_special_values(made.memory, 9);
    return made;
  }

  // Distinct within a plane. One is just below the table's rows, and one beyond them.
  View ids_for(const View& table, int64_t rows) {
    View ids = view(pick({"I32", "I64"}),
                    {1, divisor_of(table.sizes[0]), divisor_of(table.sizes[1]), rows});
    std::vector<int64_t> left(table.sizes[2] + 2);
    std::iota(left.begin(), left.end(), -1);
    for_each_index(ids.sizes, [&](const Four& i) {
      std::swap(left[i[3]], left[random_.between(i[3], std::ssize(left) - 1)]);
      ids.set(i, left[i[3]]);
    });
    return ids;
  }

  static void draw_copy(Trial& trial, const View& x, View y) {
    x.add_to(trial.given, "x");
    y.add_to(trial.given, "y");
    for_each_index(x.sizes, [&](const Four& i) { y.set(i, converted(x, i, y)); });
    trial.wanted["y"] = y.memory;
  }

  void draw_gather(Trial& trial, const View& table, View y) {
    const View ids = ids_for(table, y.sizes[2]);
    table.add_to(trial.given, "table");
    ids.add_to(trial.given, "ids");
    y.add_to(trial.given, "y");
    const uint64_t missing = y.memory.type == "I32" ? INT32_MAX : encode(y.memory.type, NAN);
    for_each_index(y.sizes, [&](const Four& i) {
      const auto id = static_cast<int32_t>(ids.bits({0, i[0], i[1], i[2]}));
      const bool exists = id >= 0 && id < table.sizes[2];
      y.set(i, exists ? converted(table, {i[0], i[1], id, i[3]}, y) : missing);
    });
    trial.wanted["y"] = y.memory;
  }

  void draw_scatter(Trial& trial, const View& x, View table) {
    const View ids = ids_for(table, x.sizes[2]);
    x.add_to(trial.given, "x");
    ids.add_to(trial.given, "ids");
    table.add_to(trial.given, "table");
    for_each_index(x.sizes, [&](const Four& i) {
      const auto id = static_cast<int32_t>(ids.bits({0, i[0], i[1], i[2]}));
      if (id >= 0 && id < table.sizes[2]) table.set({i[0], i[1], id, i[3]}, converted(x, i, table));
    });
    trial.wanted["table"] = table.memory;
  }

  void draw_arithmetic(Trial& trial, const Four& sizes) {
    const std::string kind = pick({"add", "subtract", "multiply", "divide"});
    const std::string over = pick({"y", "y", "x", "other"});
    Four periods = sizes;
    for (int64_t& period : periods) period = over == "other" ? period : divisor_of(period);
    const View x = view(float_type(), sizes);
    const View other = view(float_type(), periods);
    View y = over == "y" ? view(float_type(), sizes) : over == "x" ? x : other;
    x.add_to(trial.given, "x");
    other.add_to(trial.given, "other");
    y.add_to(trial.given, over);
    trial.given.attributes["kind"] = kind;
    if (over != "y") trial.given.attributes["in_place"] = over;
    for_each_index(sizes, [&](const Four& i) {
      const double a = x.value(i);
      const double b = other.value(i);
      const double exact = kind == "add"        ? a + b
                           : kind == "subtract" ? a - b
                           : kind == "multiply" ? a * b
                                                : a / b;
      y.set(i, encode(y.memory.type, round_f32(exact)));
    });
    trial.wanted["y"] = y.memory;
  }

  std::string op_;
  tools::Generator random_;
  bool in_vectors_ = false;
};

constexpr std::array kOnViews{"copy", "gather_rows", "scatter_rows", "arithmetic"};

class TensorViewsTest : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(TensorViewsTest);

TEST_P(TensorViewsTest, FollowTheModelInAnyLayout) {
  for (const std::string op : kOnViews) {
    Trials trials(op);
    for (int k = 0; k < 40; ++k) {
      SCOPED_TRACE(concat(op, " ", k));
      const Trial trial = trials.next();
      EXPECT_EQ(tools::first_difference(tools::execute(context(), trial.given), trial.wanted), "");
      if (k == 0) expect_outputs_from_graph(trial.given, trial.wanted);
    }
  }
}

TEST_P(TensorViewsTest, AnInputMayOverlapItselfAndAZeroStrideIsDense) {
  tools::Case given = case_of("copy", "x_shape=2x2x3 x_strides=1x0x2");
  given.tensors["x"] = Tensor::of("I32", {12}, std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const std::vector y{0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11};
  expect_outputs(given, {{"y", Tensor::of("I32", {2, 2, 3}, y)}});
  given = {{{"op", "copy"}, {"x_shape", "2x3"}, {"x_strides", "1x1"}}, given.tensors};
  expect_outputs(given, {{"y", Tensor::of("I32", {2, 3}, std::vector{0, 1, 2, 1, 2, 3})}});
}

TEST(TensorViews, ACopyOntoItselfChangesNothing) {
  const std::array<int32_t, 6> before{1, 2, 3, 4, 5, -1};
  std::array<int32_t, 6> memory = before;
  copy(Context({.backend = ISOBIT_BACKEND_CPU}),
       {0, 1, 1, 2, 3, ISOBIT_I32, ISOBIT_I32, memory.data(), 0, 0, 1, 2, memory.data(), 0, 0, 1,
        2});
  EXPECT_EQ(memory, before);
}

TEST(TensorViews, FollowTheModelOnEveryCpuTarget) {
  for (const std::string op : kOnViews) {
    Trials trials(op);
    for (int k = 0; k < 80; ++k) {
      const Trial trial = k % 16 == 0 ? trials.with_sizes({1, 1, 2, 1171}) : trials.next();
      EXPECT_EQ(difference_on_cpu_targets(trial.given, trial.wanted), "") << op << ' ' << k;
    }
  }
}

// A thread's share starts in the middle of every dimension.
TEST(TensorViews, AreSharedAmongThreads) {
  const Context two({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 2});
  for (const std::string op : {"scatter_rows", "arithmetic"}) {
    const Trial trial = Trials(op).with_sizes({3, 6, 10, 402});
    EXPECT_EQ(tools::first_difference(tools::execute(two, trial.given), trial.wanted), "") << op;
  }
}

}  // namespace
}  // namespace isobit::test
