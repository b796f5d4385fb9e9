// The bookkeeping of a decode loop, with none of it left on the host's critical path.
//
//   decode_loop [auto|gpu|cpu] [LAYERS] [STEPS]
//
// Each step uploads one buffer and replays one graph. The graph hashes the step's tokens into
// embedding rows, gathers every layer's recurrent state, and commits the accepted tokens. A model's
// own kernels would go between the last two. The program counts its uploads. It needs C++20.
#include <array>
#include <charconv>
#include <cstddef>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "device.h"
#include "isobit/isobit.hpp"

namespace {

using namespace isobit;

constexpr int kSequences = 4;
constexpr int kMostTokens = 3 * kSequences;  // One sampled token and two guesses for each.
constexpr int kVocabulary = 1000;
constexpr int kOrder = 3;
constexpr int kHeads = 2;
constexpr int kColumns = (kOrder - 1) * kHeads;
constexpr int64_t kEmbeddingBytes = 64;
constexpr std::array<int64_t, 2> kStateBytes{96, 2048};  // Convolution and SSM.

using Random = std::mt19937_64;

int64_t between(Random& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % (high - low + 1));
}

std::vector<uint8_t> random_bytes(Random& random, int64_t count) {
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

// The only way to the device's memory, so that no upload goes uncounted.
class Memory {
 public:
  explicit Memory(example::Device& device) : device_(device) {}

  void upload(void* to, const void* from, size_t bytes) {
    device_.copy(to, from, bytes);
    ++uploads;
  }

  template <class T>
  T* copy_of(const std::vector<T>& values) {
    void* copy = device_.allocate(values.size() * sizeof(T));
    upload(copy, values.data(), values.size() * sizeof(T));
    return static_cast<T*>(copy);
  }

  template <class T = uint8_t>
  T* allocate(int64_t count, T fill = {}) {
    return copy_of(std::vector<T>(count, fill));
  }

  std::vector<uint8_t> download(const void* from, int64_t count) {
    std::vector<uint8_t> bytes(count);
    device_.copy(bytes.data(), from, bytes.size());
    return bytes;
  }

  int uploads = 0;

 private:
  example::Device& device_;
};

// All that changes between steps. A real loop's verifier would write `accepted` on the device.
struct Step {
  alignas(16) uint8_t plan[128];
  int32_t tokens[kMostTokens];
  int32_t offsets[kSequences + 1];
  int32_t slots[kSequences];
  int32_t accepted[kSequences];
  uint8_t fresh[kSequences];
};

// A stand-in for a scheduler: it rotates the batch, and now and then starts a new sequence.
Step schedule(int index, Random& random) {
  Step step{};
  for (int b = 0; b < kSequences; ++b) {
    const auto length = static_cast<int32_t>(between(random, 1, 3));
    step.offsets[b + 1] = step.offsets[b] + length;
    step.accepted[b] = static_cast<int32_t>(between(random, 1, length));
    step.slots[b] = (b + index) % kSequences;
  }
  step.fresh[0] = index % 5 == 4 ? 1 : 0;
  for (int32_t& token : step.tokens) token = static_cast<int32_t>(random() % kVocabulary);
  state_plan_write({.rows = kSequences,
                    .count = kSequences,
                    .gathered_count = kSequences,
                    .source = step.slots,
                    .reset = step.fresh,
                    .plan = step.plan,
                    .plan_bytes = sizeof step.plan});
  return step;
}

isobit_ngram_embed_args make_embedding(Memory& memory, const Step* step, Random& random) {
  std::vector<int64_t> moduli(kColumns);
  std::vector<int64_t> row_offsets(kColumns);
  int64_t rows = 0;
  engram_moduli({.layers = 1,
                 .orders = kOrder - 1,
                 .heads = kHeads,
                 .base = 500,
                 .moduli = moduli.data(),
                 .row_offsets = row_offsets.data(),
                 .table_rows = &rows});
  std::vector<int64_t> multipliers(kColumns * kOrder);
  for (int column = 0; column < kColumns; ++column) {
    for (int k = 0; k < 2 + column / kHeads; ++k) {
      multipliers[column * kOrder + k] = between(random, 1, int64_t{1} << 50) | 1;
    }
  }
  return {.batch = {.tokens = step->tokens,
                    .count = kMostTokens,
                    .token_type = ISOBIT_I32,
                    .offsets = step->offsets,
                    .sequences = kSequences,
                    .history = memory.allocate<int32_t>(kSequences * (kOrder - 1), -1),
                    .history_slots = kSequences,
                    .history_length = kOrder - 1,
                    .slots = step->slots,
                    .fresh = step->fresh},
          .rule = {.order = kOrder,
                   .columns = kColumns,
                   .multipliers = memory.copy_of(multipliers),
                   .moduli = memory.copy_of(moduli),
                   .row_offsets = memory.copy_of(row_offsets),
                   .combine = ISOBIT_NGRAM_XOR},
          .table = memory.copy_of(random_bytes(random, rows * kEmbeddingBytes)),
          .table_rows = rows,
          .row_bytes = kEmbeddingBytes,
          .out = memory.allocate(kMostTokens * kColumns * kEmbeddingBytes),
          .faults = memory.allocate(ISOBIT_NGRAM_FAULT_BYTES)};
}

std::vector<isobit_state_layer> make_layers(Memory& memory, int count, Random& random) {
  std::vector<isobit_state_layer> layers;
  for (int layer = 0; layer < count; ++layer) {
    for (const int64_t bytes : kStateBytes) {
      layers.push_back({.states = memory.copy_of(random_bytes(random, kSequences * bytes)),
                        .rows = kSequences,
                        .row_bytes = bytes,
                        .gathered = memory.allocate(kSequences * bytes),
                        .gathered_rows = kSequences});
    }
  }
  return layers;
}

void decode(isobit_backend backend, int layer_count, int steps) {
  const Context context({.backend = backend});
  const std::unique_ptr<example::Device> device = example::device_for(context.info().backend);
  Memory memory(*device);
  Random random(1);  // NOLINT(bugprone-random-generator-seed): every run gives one checksum.

  auto* step = memory.allocate<Step>(1);
  const isobit_ngram_embed_args embedding = make_embedding(memory, step, random);
  const std::vector<isobit_state_layer> layers = make_layers(memory, layer_count, random);
  const uint8_t* table = memory.copy_of(state_table(layers));
  uint8_t* state_faults = memory.allocate(ISOBIT_STATE_FAULT_BYTES);

  // On a GPU this runs once, to be captured. The CPU runs it at each replay.
  device->capture([&](isobit_stream stream) {
    ngram_embed(context, embedding, stream);
    state_gather(context,
                 {.plan = step->plan,
                  .table = table,
                  .faults = state_faults,
                  .plan_bytes = sizeof step->plan},
                 stream);
    ngram_commit(context,
                 {.batch = embedding.batch, .accepted = step->accepted, .faults = embedding.faults},
                 stream);
  });

  memory.uploads = 0;
  int replays = 0;
  for (; replays < steps; ++replays) {
    const Step next = schedule(replays, random);
    memory.upload(step, &next, sizeof next);
    device->replay();
  }
  std::cout << context.info().device_name << ", " << layer_count << " layers: " << steps
            << " steps, " << memory.uploads << " uploads, " << replays << " replays\n";

  const std::vector<uint8_t> clear(ISOBIT_NGRAM_FAULT_BYTES);
  if (memory.download(embedding.faults, ISOBIT_NGRAM_FAULT_BYTES) != clear ||
      memory.download(state_faults, ISOBIT_STATE_FAULT_BYTES) != clear) {
    throw std::runtime_error("a kernel reported a fault");
  }
  uint64_t checksum = 0;
  const auto add = [&](const void* from, int64_t bytes) {
    for (const uint8_t byte : memory.download(from, bytes)) checksum = checksum * 1000003 + byte;
  };
  add(embedding.out, kMostTokens * kColumns * kEmbeddingBytes);
  for (const isobit_state_layer& layer : layers) add(layer.gathered, kSequences * layer.row_bytes);
  std::cout << "checksum of the last step: " << std::hex << checksum << '\n';
}

isobit_backend backend_named(const std::string& name) {
  if (name == "auto") return ISOBIT_BACKEND_AUTO;
  if (name == "gpu") return ISOBIT_BACKEND_GPU;
  if (name == "cpu") return ISOBIT_BACKEND_CPU;
  throw std::invalid_argument("the back end is '" + name + "', not auto, gpu or cpu");
}

int positive(const std::string& name, const std::string& text) {
  int value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr == end && value > 0) return value;
  throw std::invalid_argument(name + " is '" + text + "', not a positive integer");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    decode(backend_named(argc > 1 ? argv[1] : "auto"), argc > 2 ? positive("LAYERS", argv[2]) : 36,
           argc > 3 ? positive("STEPS", argv[3]) : 100);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "decode_loop: " << error.what() << '\n';
    return 2;
  }
}
