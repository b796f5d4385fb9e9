// Plays every shard of K on one device, with the host in place of the collectives.
#include <algorithm>
#include <numeric>

#include "base/arguments.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"
#include "operators/linear/adapters.h"

namespace isobit::tools {
namespace {

constexpr int64_t kChunk = 128;

// What write(steps) leaves on the device, as the integers that order them.
template <class Write>
std::vector<int32_t> own_steps(Frame& frame, int64_t count, const Write& write) {
  auto* steps = static_cast<float*>(aligned_storage(frame, "own_steps", 4 * count));
  write(steps);
  frame.machine().synchronize();
  std::vector<int32_t> bits(count);
  frame.machine().copy(bits.data(), steps, 4 * count);
  return bits;
}

const float* on_device(Frame& frame, const std::vector<int32_t>& bits) {
  void* steps = aligned_storage(frame, "steps", 4 * std::ssize(bits));
  frame.machine().copy(steps, bits.data(), 4 * std::ssize(bits));
  return static_cast<const float*>(steps);
}

void agree_on_steps(Frame& frame, std::vector<LinearSource>& shards) {
  std::vector<int32_t> largest(shards[0].matrices() * shards[0].weight.outputs);
  for (LinearSource shard : shards) {
    const auto own = own_steps(frame, std::ssize(largest), [&](float* steps) {
      shard.args.own_steps = steps;
      shard.pack(frame.context(), frame.machine().stream());
    });
    std::ranges::transform(largest, own, largest.begin(), std::ranges::max);
  }
  const float* steps = on_device(frame, largest);
  for (LinearSource& shard : shards) shard.args.steps = steps;
}

}  // namespace

std::vector<LinearSource> shards_of(Frame& frame, const LinearSource& whole) {
  const int64_t count = frame.given().integer("shards", 1);
  if (count == 1) return {whole};
  linear_packed_bytes(whole.weight);  // Checks the sizes that are used below.
  const int64_t run = std::lcm(kChunk, std::max<int64_t>(whole.weight.block_size, 1));
  const int64_t runs = ceil_div(whole.weight.inputs, run);
  require(count >= 1 && count <= runs, "attribute 'shards' is ", count, ", but K has ", runs,
          " runs of whole chunks and blocks");
  std::vector<LinearSource> shards(count, whole);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = shards[i].args.first_input = i * runs / count * run;
    shards[i].weight.inputs = std::min((i + 1) * runs / count * run, whole.weight.inputs) - first;
  }
  agree_on_steps(frame, shards);
  return shards;
}

isobit_linear_round_args part_of_x(const isobit_linear_round_args& whole,
                                   const LinearSource& shard) {
  isobit_linear_round_args part = whole;
  part.inputs = shard.weight.inputs;
  part.x = static_cast<const uint8_t*>(whole.x) +
           shard.args.first_input * numerics::float_bytes(whole.x_dtype);
  return part;
}

isobit_linear_shards gather_steps(Frame& frame, const isobit_linear_round_args& whole,
                                  const std::vector<LinearSource>& shards) {
  int64_t longest = 0;
  for (const LinearSource& shard : shards) {
    longest = std::max(longest, ceil_div(shard.weight.inputs, kChunk));
  }
  std::vector<int32_t> all(shards.size() * whole.rows * longest);
  auto place = all.begin();
  for (const LinearSource& shard : shards) {
    isobit_linear_round_args part = part_of_x(whole, shard);
    const int64_t chunks = ceil_div(part.inputs, kChunk);
    const auto own = own_steps(frame, part.rows * chunks, [&](float* steps) {
      part.own_steps = steps;
      linear_round(frame.context(), part, frame.machine().stream());
    });
    for (int64_t row = 0; row < part.rows; ++row, place += longest) {
      std::copy_n(own.begin() + row * chunks, chunks, place);
    }
  }
  return {std::ssize(shards), whole.rows, longest, on_device(frame, all)};
}

}  // namespace isobit::tools
