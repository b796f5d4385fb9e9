// Batches that run in several parts, and offsets past 32 bits.
#include "ops/mhc/support.h"

namespace isobit::test {
namespace {

TEST(MhcLargeOnCpu, ABatchOfSeveralPartsSharesOneWorkspace) {
  const Context context({.backend = ISOBIT_BACKEND_CPU});
  constexpr int64_t kTokens = (1 << 18) + 3;
  ASSERT_EQ(mhc_workspace_bytes(kTokens, 2, 1), mhc_workspace_bytes(1 << 18, 2, 1));
  const Case few = mhc_case({.op = "mhc_post_pre",
                             .tokens = 7,
                             .streams = 2,
                             .hidden = 1,
                             .shifted = true,
                             .sinkhorn_iters = 1});
  const std::vector<int64_t> tokens = cycle(kTokens, 7);
  const Tensors got = tools::execute(context, {few.attributes, select_tokens(few.tensors, tokens)});
  EXPECT_EQ(tools::first_difference(got, select_tokens(mhc_model(few), tokens)), "");
}

// A batch that repeats a few tokens, built and compared on the device a period at a time. The
// period is no power of two, so an index that wraps shows.
class MhcLargeOnGpu : public BackendTest {
 protected:
  static constexpr int64_t kPeriod = 1021;
  static constexpr int64_t kRepeats = 132;
  static constexpr int64_t kTokens = kPeriod * kRepeats;
  static constexpr int64_t kHidden = 4096;
  static_assert(kTokens * 4 * kHidden > int64_t{1} << 31);

  template <class T = void>
  T* repeated(const Tensor& period) {
    const int64_t bytes = std::ssize(period.bytes);
    uint8_t* memory = held_.emplace_back(machine().allocate(bytes * kRepeats)).get();
    machine().copy(memory, period.bytes.data(), bytes);
    for (int64_t r = 1; r < kRepeats; ++r) machine().copy(memory + r * bytes, memory, bytes);
    return reinterpret_cast<T*>(memory);
  }

  template <class T = void>
  T* poisoned(Tensor like) {
    std::ranges::fill(like.bytes, 0xff);
    return repeated<T>(like);
  }

  // The first period, those where a part or 2^31 elements end, and the last.
  void expect_repeats(const void* memory, const Tensor& period) const {
    const int64_t bytes = std::ssize(period.bytes);
    std::vector<uint8_t> got(bytes);
    for (const int64_t token : {int64_t{0}, int64_t{1} << 16, int64_t{1} << 17, kTokens - 1}) {
      machine().copy(got.data(), static_cast<const uint8_t*>(memory) + token / kPeriod * bytes,
                     bytes);
      ASSERT_TRUE(got == period.bytes) << "near token " << token;
    }
  }

  std::vector<std::shared_ptr<uint8_t>> held_;
};
ISOBIT_TEST_ON(MhcLargeOnGpu, ISOBIT_BACKEND_GPU);

TEST_P(MhcLargeOnGpu, MoreThanTwoToThe31Elements) {
  const Case period = mhc_case({.op = "mhc_post_pre", .tokens = kPeriod, .hidden = kHidden});
  const Tensors expected = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), period);
  tools::Frame frame(context(), period);
  isobit_mhc_post_args post = tools::bind_mhc_post_args(frame);
  isobit_mhc_pre_args pre = tools::bind_mhc_pre_args(frame, &post);
  post.tokens = pre.tokens = kTokens;
  pre.pre = pre.mixes = nullptr;
  pre.workspace_bytes = mhc_workspace_bytes(kTokens, 4, kHidden);
  pre.workspace = frame.workspace(pre.workspace_bytes);

  for (const std::string_view variant : {"", "generic"}) {
    for (const bool fused : {false, true}) {
      held_.clear();
      post.x = repeated(period.tensor("x"));
      post.residual = repeated(period.tensor("residual"));
      post.post = repeated<float>(period.tensor("post"));
      post.comb = repeated<float>(period.tensor("comb"));
      pre.residual = post.out = poisoned(expected.at("out"));
      pre.post = poisoned<float>(expected.at("post"));
      pre.comb = poisoned<float>(expected.at("comb"));
      pre.layer_input = poisoned(expected.at("layer_input"));
      const auto on = [&](const char* op) { return tools::with_variant(context(), op, variant); };
      if (fused) {
        mhc_post_pre(on("mhc_post_pre"), post, pre, machine().stream());
      } else {
        mhc_post(on("mhc_post"), post, machine().stream());
        mhc_pre(on("mhc_pre"), pre, machine().stream());
      }
      SCOPED_TRACE(concat("variant '", variant, fused ? "', fused" : "'"));
      expect_repeats(post.out, expected.at("out"));
      expect_repeats(pre.post, expected.at("post"));
      expect_repeats(pre.comb, expected.at("comb"));
      expect_repeats(pre.layer_input, expected.at("layer_input"));
    }
  }
}

}  // namespace
}  // namespace isobit::test
