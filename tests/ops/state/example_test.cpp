#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

Outcome run_example(isobit_backend backend, int layers) {
  return Process({program("decode_loop"), std::string(tools::backend_name(backend)),
                  std::to_string(layers), "8"})
      .wait();
}

class StateExample : public BackendTest {};
ISOBIT_TEST_ON(StateExample, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_GPU);

TEST_P(StateExample, UploadsOnceAStepForAnyNumberOfLayers) {
  for (const int layers : {1, 36}) {
    const Outcome got = run_example(GetParam(), layers);
    ASSERT_EQ(got.code, 0) << got.err;
    EXPECT_TRUE(contains(got.out, "8 steps, 8 uploads, 8 replays\n"));
    const std::string on_cpu = run_example(ISOBIT_BACKEND_CPU, layers).out;
    EXPECT_TRUE(contains(got.out, on_cpu.substr(on_cpu.find("checksum"))));
  }
}

}  // namespace
}  // namespace isobit::test
