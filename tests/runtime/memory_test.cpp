#include <array>

#include "support/backends.h"

namespace isobit::test {
namespace {

class DeviceMemory : public BackendTest {};
ISOBIT_TEST_ON(DeviceMemory, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_GPU);

TEST_P(DeviceMemory, CarriesAnOperatorsTensors) {
  const Stream stream(context());
  const Memory x(context(), 16);
  const Memory y(context(), 16);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(x.get()) % 256, 0);
  std::array<float, 4> values{1, 2, 3, 4};
  memory_copy(context(), x.get(), values.data(), 16, stream.get());
  multiply(context(),
           {.rows = 1,
            .width = 4,
            .factor = 3,
            .x_dtype = ISOBIT_F32,
            .y_dtype = ISOBIT_F32,
            .x = x.get(),
            .y = y.get()},
           stream.get());
  memory_fill(context(), y.get(), 0, 4, stream.get());
  memory_copy(context(), x.get(), y.get(), 12, stream.get());
  stream.wait();
  memory_copy(context(), values.data(), x.get(), 16, stream.get());
  EXPECT_EQ(values, (std::array<float, 4>{0, 6, 9, 4}));
}

TEST_P(DeviceMemory, AGraphRunsItsCallsAtEachLaunch) {
  const Stream stream(context());
  if (context().info().backend != ISOBIT_BACKEND_GPU) {
    EXPECT_TRUE(contains(error_of([&] { Graph(context(), stream.get(), [] {}); }), "only a GPU"));
    return;
  }
  const Memory x(context(), 4);
  const auto scale = [&](float factor, isobit_dtype dtype) {
    multiply(context(),
             {.rows = 1,
              .width = 1,
              .factor = factor,
              .x_dtype = dtype,
              .y_dtype = dtype,
              .x = x.get(),
              .y = x.get()},
             stream.get());
  };
  float value = 1;
  memory_copy(context(), x.get(), &value, 4, stream.get());
  const Graph graph(context(), stream.get(), [&] { scale(3, ISOBIT_F32); });
  // A capture that fails leaves the stream running calls.
  EXPECT_TRUE(
      contains(error_of([&] { Graph(context(), stream.get(), [&] { scale(5, 0); }); }), "x_dtype"));
  graph.launch(stream.get());
  scale(2, ISOBIT_F32);
  graph.launch(stream.get());
  memory_copy(context(), &value, x.get(), 4, stream.get());
  EXPECT_EQ(value, 18);
  EXPECT_TRUE(contains(error_of([&] { Graph(context(), nullptr, [] {}); }), "stream is null"));
}

TEST_P(DeviceMemory, HasASize) {
  int64_t free = 0;
  int64_t total = 0;
  check(isobit_memory_info(context().get(), &free, &total));
  EXPECT_GT(free, 1 << 20);
  EXPECT_LE(free, total);
}

TEST_P(DeviceMemory, NoBytesNeedNoPointers) {
  EXPECT_EQ(Memory(context(), 0).get(), nullptr);
  EXPECT_EQ(isobit_memory_copy(context().get(), nullptr, nullptr, 0, nullptr), ISOBIT_OK);
  EXPECT_EQ(isobit_memory_fill(context().get(), nullptr, 1, 0, nullptr), ISOBIT_OK);
  EXPECT_EQ(isobit_memory_free(context().get(), nullptr), ISOBIT_OK);
  EXPECT_EQ(isobit_stream_destroy(context().get(), nullptr), ISOBIT_OK);
}

TEST_P(DeviceMemory, BadArgumentsAreNamed) {
  const Memory memory(context(), 16);
  auto* const bytes = static_cast<uint8_t*>(memory.get());
  EXPECT_TRUE(contains(error_of([&] { Memory(context(), -1); }), "bytes is -1"));
  EXPECT_TRUE(contains(error_of([&] { memory_fill(context(), nullptr, 0, 1); }), "to is null"));
  EXPECT_TRUE(
      contains(error_of([&] { memory_copy(context(), bytes, nullptr, 1); }), "from is null"));
  EXPECT_TRUE(contains(error_of([&] { memory_copy(context(), bytes, bytes + 7, 8); }), "overlaps"));
  EXPECT_TRUE(contains(error_of([&] { memory_copy(context(), bytes + 7, bytes, 8); }), "overlaps"));
  EXPECT_EQ(isobit_memory_fill(context().get(), bytes, 256, 1, nullptr), ISOBIT_INVALID_ARGUMENT);
  EXPECT_EQ(isobit_stream_wait(nullptr, nullptr), ISOBIT_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace isobit::test
