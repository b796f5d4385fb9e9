// The layouts are those of LLVM's "User Guide for AMDGPU Backend": "Kernel Descriptor" and
// "Initial Kernel Execution State".
#include "interpreter/dispatch.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "interpreter/arithmetic.h"

namespace isobit::interpreter {
namespace {

// What a kernel has not written is a NaN in every float format.
constexpr uint8_t kPoison = 0xff;
constexpr int kMaxWaves = 1024 / 32;

struct Descriptor {
  u32 shared_bytes;
  u32 scratch_bytes;
  u64 unused;
  i64 entry_offset;
  u32 reserved[5];
  u32 resources3;
  u32 resources1;
  u32 resources2;
  u16 properties;
  u16 preloaded_arguments;
};

// The start of HSA's dispatch packet.
struct Packet {
  u16 header[2];
  u16 block[4];
  u32 threads[3];
  u32 scratch_bytes;
  u32 shared_bytes;
};

void check_modes(const Descriptor& descriptor, Generation generation) {
  const auto require = [](bool holds, std::string_view what) {
    if (!holds) fail("unknown mode: ", what);
  };
  const auto setting = [&](u32 first, u32 bits) {
    return bit_field(descriptor.resources1, first, bits);
  };
  require(setting(12, 4) == 0, "FLOAT_ROUND_MODE is not to nearest even");
  require(setting(16, 4) == 15, "FLOAT_DENORM_MODE flushes subnormals");
  require(setting(26, 1) == 0, "FP16_OVFL is on");
  require(generation == Generation::kRdna4 || (setting(21, 1) & setting(23, 1)) == 1,
          "DX10_CLAMP or IEEE_MODE is off");
  require((descriptor.properties >> 10 & 1) == (is_cdna(generation) ? 0 : 1), "the wave's size");
  require((descriptor.properties >> 11 & 1) == 0, "a stack of unknown size");
  require(descriptor.scratch_bytes == 0 || generation != Generation::kCdna2,
          "scratch memory on CDNA 2");
  require(descriptor.preloaded_arguments == 0, "arguments are preloaded");
}

class Dispatch {
 public:
  Dispatch(CodeObject& code, const isobit_executor_launch& launch)
      : code_(code),
        launch_(launch),
        generation_(generation_of(launch.target)),
        // Scalar loads may read past the last argument.
        arguments_(launch.argument_bytes + 64, kPoison),
        shared_(launch.shared_bytes) {
    const uint8_t* at = code.symbol(std::string(launch.kernel) + ".kd");
    std::memcpy(&descriptor_, at, sizeof descriptor_);
    check_modes(descriptor_, generation_);
    entry_ = code.position_of(reinterpret_cast<uintptr_t>(at) + descriptor_.entry_offset);
    std::memcpy(arguments_.data(), launch.arguments, launch.argument_bytes);
    for (int axis = 0; axis < 3; ++axis) {
      packet_.block[axis] = launch.block[axis];
      packet_.threads[axis] = launch.block[axis] * launch.grid[axis];
    }
    packet_.shared_bytes = launch.shared_bytes;
  }

  // A wave runs until its next barrier. So that a missing one shows, the order alternates.
  void run_block(const std::array<u32, 3>& block, bool backwards) {
    static std::vector<Wave> waves(kMaxWaves);
    const int count = (threads() - 1) / lanes_of(generation_) + 1;
    std::ranges::fill(shared_, kPoison);
    for (int i = 0; i < count; ++i) start(waves.at(i), block, i);
    for (bool waiting = true; std::exchange(waiting, false);) {
      for (int i = 0; i < count; ++i) {
        Wave& wave = waves[backwards ? count - 1 - i : i];
        if (wave.state == Wave::State::kEnded) continue;
        wave.state = Wave::State::kRunning;
        code_.run(wave);
        waiting |= wave.state == Wave::State::kAtBarrier;
      }
    }
  }

 private:
  [[nodiscard]] int threads() const {
    return launch_.block[0] * launch_.block[1] * launch_.block[2];
  }

  void start(Wave& wave, const std::array<u32, 3>& block, int index) {
    wave.lanes = lanes_of(generation_);
    wave.state = Wave::State::kRunning;
    wave.next = entry_;
    wave.shared = shared_;
    wave.scratch.assign(size_t{descriptor_.scratch_bytes} * wave.lanes, kPoison);
    wave.scc = false;
    start_scalars(wave, block, index);

    const int registers = 8 * (bit_field(descriptor_.resources1, 0, 6) + 1);
    const int plain =
        is_cdna(generation_) ? 4 * (bit_field(descriptor_.resources3, 0, 6) + 1) : registers;
    std::memset(wave.row(0), kPoison, sizeof(u32) * kRow * plain);
    std::memset(wave.row(kFirstAccumulator), kPoison,
                sizeof(u32) * kRow * std::clamp(registers - plain, 0, kFirstAccumulator));

    const int first = index * wave.lanes;
    const int active = std::min(wave.lanes, threads() - first);
    wave.set_mask(kExec, low_bits<u64>(active));
    const auto [width, height, depth] = launch_.block;
    for (int lane = 0; lane < active; ++lane) {
      const u32 thread = first + lane;
      wave.row(0)[lane] =
          thread % width | thread / width % height << 10 | thread / width / height << 20;
    }
  }

  void start_scalars(Wave& wave, const std::array<u32, 3>& block, int index) const {
    std::memset(wave.scalars, kPoison, sizeof wave.scalars);
    // The scratch buffer, the packet, the queue and the arguments, as far as they are asked for.
    const void* const addresses[] = {nullptr, &packet_, nullptr, arguments_.data()};
    int next = 0;
    for (int bit = 0; bit < 4; ++bit) {
      if ((descriptor_.properties >> bit & 1) == 0) continue;
      wave.set_scalar(next, true, reinterpret_cast<uintptr_t>(addresses[bit]));
      next += bit == 0 ? 4 : 2;
    }
    if (generation_ == Generation::kRdna4) {
      wave.scalars[kTtmp + 7] = block[1] | block[2] << 16;
      wave.scalars[kTtmp + 8] = index << 25;
      wave.scalars[kTtmp + 9] = block[0];
      return;
    }
    next = static_cast<int>(bit_field(descriptor_.resources2, 1, 5));
    for (int axis = 0; axis < 3; ++axis) {
      if (bit_field(descriptor_.resources2, 7 + axis, 1) != 0) wave.scalars[next++] = block[axis];
    }
  }

  CodeObject& code_;
  const isobit_executor_launch& launch_;
  Generation generation_;
  std::vector<uint8_t> arguments_;
  std::vector<uint8_t> shared_;
  Descriptor descriptor_{};
  Packet packet_{};
  size_t entry_ = 0;
};

}  // namespace

void dispatch(CodeObject& code, const isobit_executor_launch& launch) {
  Dispatch one(code, launch);
  bool backwards = false;
  for (u32 z = 0; z < launch.grid[2]; ++z) {
    for (u32 y = 0; y < launch.grid[1]; ++y) {
      for (u32 x = 0; x < launch.grid[0]; ++x, backwards = !backwards) {
        one.run_block({x, y, z}, backwards);
      }
    }
  }
}

}  // namespace isobit::interpreter
