// A token's output depends on its query and on the keys and values that it sees, and nothing else.
#include <cmath>

#include "ops/attention/support.h"
#include "runtime/context.h"

namespace isobit::test {
namespace {

using tools::Tensor;

void append_rows(Tensor& to, const Tensor& from, int64_t begin, int64_t end) {
  const int64_t row = std::ssize(from.bytes) / from.shape[0];
  to.bytes.insert(to.bytes.end(), from.bytes.begin() + begin * row, from.bytes.begin() + end * row);
  to.shape[0] += end - begin;
}

Tensor list_of(const std::vector<int32_t>& values) {
  return Tensor::of("I32", {std::ssize(values)}, values);
}

// Calls that take some tokens of one prompt must give the rows that the whole prompt gave.
class AttentionInvariance : public BackendTest {
 protected:
  static constexpr int32_t kLength = 270;

  struct Part {
    int32_t begin;
    int32_t end;
    int32_t first_key = 0;
  };

  void expect_same(const std::vector<Part>& parts, const tools::Metadata& attributes) {
    tools::Case given = whole_;
    for (const auto& [name, value] : attributes) given.attributes[name] = value;
    const Tensor all = on_cpu(given).at("out");
    Tensor expected = Tensor::make(all.type, {0, all.shape[1], all.shape[2]});
    for (const char* name : {"q", "k", "v"}) {
      given.tensors[name].bytes.clear();
      given.tensors[name].shape[0] = 0;
    }
    std::vector<int32_t> q_offsets{0};
    std::vector<int32_t> kv_offsets{0};
    std::vector<int32_t> positions;
    for (const auto [begin, end, first_key] : parts) {
      append_rows(expected, all, begin, end);
      append_rows(given.tensors["q"], whole_.tensor("q"), begin, end);
      append_rows(given.tensors["k"], whole_.tensor("k"), first_key, end);
      append_rows(given.tensors["v"], whole_.tensor("v"), first_key, end);
      q_offsets.push_back(q_offsets.back() + end - begin);
      kv_offsets.push_back(kv_offsets.back() + end - first_key);
      positions.push_back(first_key);
    }
    given.tensors["q_offsets"] = list_of(q_offsets);
    given.tensors["kv_offsets"] = list_of(kv_offsets);
    if (!given.has_attribute("page_size")) given.tensors["kv_positions"] = list_of(positions);
    expect_outputs(given, {{"out", expected}});
  }

  tools::Case whole_ =
      attention_case({.sequences = {{kLength, kLength}}, .width = 8, .type = "F32", .sinks = true});
};
ISOBIT_TEST_ON(AttentionInvariance, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_GPU);

TEST_P(AttentionInvariance, ADecodeStepBesideAPrompt) {
  expect_same({{kLength - 1, kLength}, {0, 37}, {128, 129}}, {{"page_size", "16"}});
}

TEST_P(AttentionInvariance, ACachedPrefixOfExactlyOnePage) {
  expect_same({{16, 30}}, {{"page_size", "16"}});
  expect_same({{128, 140}}, {{"page_size", "128"}, {"page_list", "1"}});
}

TEST_P(AttentionInvariance, SeveralDraftTokensAtOnceAcrossATilesBorder) {
  expect_same({{254, 259}}, {{"page_size", "1"}});
}

TEST_P(AttentionInvariance, PagesAndKeysThatHaveLeftTheWindow) {
  expect_same({{250, 260}}, {{"window", "100"}, {"softcap", "3"}, {"page_size", "5"}});
  expect_same({{250, 260, 151}, {5, 6}}, {{"window", "100"}});
}

TEST_P(AttentionInvariance, LaterTokensThatAreNaN) {
  const Tensor clean = on_cpu(whole_).at("out");
  for (const char* name : {"k", "v"}) whole_.tensors[name].as<float>()[size_t{8} * 21] = NAN;
  const Tensor spoilt = on_cpu(whole_).at("out");
  const auto before = ptrdiff_t{21} * 2 * 8;
  EXPECT_TRUE(
      std::equal(clean.bytes.begin(), clean.bytes.begin() + 4 * before, spoilt.bytes.begin()));
  EXPECT_TRUE(std::isnan(spoilt.as<float>()[before]));
  expect_same({{15, 25}}, {{"page_size", "8"}});
}

class AttentionSplits : public BackendTest {};
ISOBIT_TEST_ON(AttentionSplits, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_GPU);

TEST_P(AttentionSplits, AnyNumberOfBlocksMayShareTheKeys) {
  // More records than the join takes at once.
  const tools::Case given = attention_case({.sequences = {{1, 128 * 35 + 1}},
                                            .heads = 1,
                                            .width = 8,
                                            .values = tools::AttentionValues::kSpread});
  const tools::Tensors expected = on_cpu(given);
  for (const int multiprocessors : {1, 3, 100}) {
    Device device = context().get()->device;
    device.multiprocessors = multiprocessors;
    const Context other = tools::with_device(context(), device);
    for (const char* variant : {"tile-32", "ring-32"}) {
      if (std::ranges::count(variants("attention"), variant) == 0) continue;
      EXPECT_EQ(tools::first_difference(execute(other, given, variant), expected), "")
          << variant << " on " << multiprocessors;
    }
  }
}

}  // namespace
}  // namespace isobit::test
