// Samples from one small transformer on several devices, and compares every bit.
//
//   transformer [gpu|cpu|sim32|sim64]...
//
// The default is the GPU and the CPU, or without a GPU the simulators and the CPU. It exits with 1
// if they differ. It needs C++20.
#include "transformer.h"

#include <iomanip>
#include <iostream>
#include <map>
#include <string>

#include "device.h"

namespace {

using example::SeededModel;

constexpr int kDraws = SeededModel::kNewTokens * SeededModel::kSequences;

struct Results {
  std::array<int32_t, kDraws> tokens;
  std::array<float, kDraws> logprobs;
  std::array<float, size_t{kDraws} * SeededModel::kVocabulary> logits;
};

Results generate(const isobit::Context& context, const SeededModel& model) {
  const auto device = example::device_for(context.info().backend);
  const auto allocate = [&](int64_t bytes) { return device->allocate(bytes); };
  const auto upload = [&](const void* host, int64_t bytes) {
    void* copy = device->allocate(bytes);
    device->copy(copy, host, bytes);
    return copy;
  };
  const example::Transformer transformer(context, model, {upload, allocate, allocate});
  device->synchronize();
  auto* out = static_cast<Results*>(device->allocate(sizeof(Results)));
  device->capture([&](isobit_stream stream) {
    transformer.generate(context, stream,
                         {out->tokens.data(), out->logprobs.data(), out->logits.data()});
  });
  device->replay();
  Results results{};
  device->copy(&results, out, sizeof results);
  return results;
}

void print(const Results& results, const char* device) {
  std::cout << "  " << device << '\n' << std::fixed << std::setprecision(7);
  for (int sequence = 0; sequence < SeededModel::kSequences; ++sequence) {
    for (int i = sequence; i < kDraws; i += SeededModel::kSequences) {
      std::cout << std::setw(7) << results.tokens[i] << std::setw(11) << results.logprobs[i];
    }
    std::cout << '\n';
  }
}

std::vector<isobit_backend> chosen_backends(const std::vector<std::string>& names) {
  const std::map<std::string, isobit_backend> known{{"gpu", ISOBIT_BACKEND_GPU},
                                                    {"cpu", ISOBIT_BACKEND_CPU},
                                                    {"sim32", ISOBIT_BACKEND_SIM32},
                                                    {"sim64", ISOBIT_BACKEND_SIM64}};
  std::vector<isobit_backend> backends;
  for (const std::string& name : names) {
    if (!known.contains(name)) throw std::runtime_error(name + " is not gpu, cpu, sim32 or sim64");
    backends.push_back(known.at(name));
  }
  if (!backends.empty()) return backends;
  if (isobit::Context().info().backend == ISOBIT_BACKEND_GPU) {
    return {ISOBIT_BACKEND_GPU, ISOBIT_BACKEND_CPU};
  }
  return {ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_SIM64, ISOBIT_BACKEND_CPU};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<isobit_backend> backends = chosen_backends({argv + 1, argv + argc});
  bool equal = true;
  for (const int experts : {0, 4}) {
    std::cout << (experts == 0 ? "A dense transformer" : "One with experts")
              << ": the tokens sampled for two prompts, and their log-probabilities\n";
    const SeededModel model(experts, 1);
    std::vector<std::string> seen;
    for (const isobit_backend backend : backends) {
      const isobit::Context context({.backend = backend});
      const Results results = generate(context, model);
      print(results, context.info().device_name);
      seen.emplace_back(reinterpret_cast<const char*>(&results), sizeof results);
      equal = equal && seen.back() == seen.front();
    }
  }
  if (backends.size() > 1) {
    std::cout << (equal ? "Every token, log-probability and logit has the same bits.\n"
                        : "The devices DIFFER.\n");
  }
  return equal ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "transformer: " << error.what() << '\n';
  return 2;
}
