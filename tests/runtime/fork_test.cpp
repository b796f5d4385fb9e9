// What a child process can do with a context that it inherited.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "runtime/context.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

// Whether `body` returns true in a child. An alarm ends one that hangs.
testing::AssertionResult holds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    bool held = false;
    error_of([&] { held = body(); });
    _exit(held ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << (WIFSIGNALED(status) ? "it hung or crashed" : "it failed");
}

// Large enough to be shared among threads. It does not allocate.
class Work {
 public:
  // NF4's codes 15 and 0 are 1 and -1.
  bool is_done_by(const Context& context) {
    out_.front() = out_.back() = 0;
    lut_dequantize(context, {.format = ISOBIT_LUT_NF4,
                             .dtype = ISOBIT_F32,
                             .codes = codes_.data(),
                             .block_size = kBlock,
                             .absmax = absmax_.data(),
                             .count = kCount,
                             .out = out_.data()});
    return out_.front() == 3 && out_.back() == -3;
  }

 private:
  static constexpr int64_t kCount = 1 << 19;
  static constexpr int64_t kBlock = 64;
  std::vector<uint8_t> codes_ = std::vector<uint8_t>(kCount / 2, 0xf0);
  std::vector<float> absmax_ = std::vector<float>(kCount / kBlock, 3);
  std::vector<float> out_ = std::vector<float>(kCount);
};

class Fork : public testing::Test {
 protected:
  std::unique_ptr<Context> cpu =
      std::make_unique<Context>(isobit_context_options{.backend = ISOBIT_BACKEND_CPU});
  Work work;
};

TEST_F(Fork, AChildCanDestroyAContext) {
  ASSERT_TRUE(work.is_done_by(*cpu));
  // It is workers that have gone to sleep that a child would wait for.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_TRUE(holds_in_child([&] {
    cpu.reset();
    return true;
  }));
  EXPECT_TRUE(work.is_done_by(*cpu));
}

TEST_F(Fork, AChildAndItsOwnChildUseAContextOnOneThread) {
  const auto use = [&] { return cpu->info().cpu_threads == 1 && work.is_done_by(*cpu); };
  EXPECT_TRUE(holds_in_child([&] { return use() && holds_in_child(use); }));
}

TEST_F(Fork, AChildsNewContextHasItsThreads) {
  const int64_t threads = cpu->info().cpu_threads;
  EXPECT_TRUE(holds_in_child([&] {
    const Context own({.backend = ISOBIT_BACKEND_CPU});
    cpu.reset();
    return own.info().cpu_threads == threads && work.is_done_by(own);
  }));
}

TEST_F(Fork, InTheMiddleOfAnotherThreadsCallLeavesNoLockHeld) {
  Work other;
  const std::jthread busy([&](const std::stop_token& token) {
    while (!token.stop_requested()) other.is_done_by(*cpu);
  });
  for (int trial = 0; trial < 20; ++trial) {
    ASSERT_TRUE(holds_in_child([&] {
      const bool done = work.is_done_by(*cpu);
      cpu.reset();
      return done;
    }));
  }
}

// The refusal comes before anything reaches a runtime, so a description of a GPU is enough.
TEST_F(Fork, AChildIsRefusedAGpuContext) {
  Device device = cpu->get()->device;
  device.backend = ISOBIT_BACKEND_GPU;
  const Context gpu = tools::with_device(*cpu, device);
  EXPECT_TRUE(holds_in_child([&]() -> bool {
    return contains(error_of([&] { work.is_done_by(gpu); }), "made before a fork");
  }));
}

}  // namespace
}  // namespace isobit::test
