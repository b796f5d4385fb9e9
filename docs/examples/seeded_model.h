// The sizes, weights and prompts of a small transformer. They come from integers alone, so every
// host makes the same ones. Conformance digests depend on every bit here.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <vector>

namespace example {

struct SeededModel {
  static constexpr int kVocabulary = 200;
  static constexpr int kHidden = 128;
  static constexpr int kInner = 64;
  static constexpr int kHeads = 2;  // They share one head of keys and values.
  static constexpr int kHeadWidth = 64;
  static constexpr int kQkv = (kHeads + 2) * kHeadWidth;
  static constexpr std::array kWindows{0, 8};  // One for each layer. 0 sees every key.
  static constexpr int kExpertsPerToken = 2;
  static constexpr std::array kPromptLengths{15, 3};
  static constexpr int kSequences = kPromptLengths.size();
  static constexpr int kNewTokens = 4;
  static constexpr float kEps = 1e-6F;
  static constexpr float kTheta = 10000;

  using Values = std::vector<float>;

  // A matrix is [outputs, inputs]. With experts, gate_up and down have one for each.
  struct Layer {
    Values attention_norm, qkv, q_norm, k_norm, output, mlp_norm, router, gate_up, down;
  };

  // No experts makes it dense.
  SeededModel(int expert_count, uint64_t seed) : experts(expert_count) {
    std::mt19937_64 random(seed);  // The standard fixes its output.
    const auto near = [&](float centre, int count, float reach) {
      Values values(count);
      for (float& value : values) {
        value = centre + static_cast<float>(static_cast<int>(random() >> 56) - 128) / 128 * reach;
      }
      return values;
    };
    const auto norm = [&](int width) { return near(1, width, 0.25F); };
    const auto matrix = [&](int outputs, int inputs) { return near(0, outputs * inputs, 0.125F); };
    const int copies = experts == 0 ? 1 : experts;
    embedding = near(0, kVocabulary * kHidden, 1);
    for (Layer& layer : layers) {
      layer = {norm(kHidden),
               matrix(kQkv, kHidden),
               norm(kHeadWidth),
               norm(kHeadWidth),
               matrix(kHidden, kHeads * kHeadWidth),
               norm(kHidden),
               matrix(experts, kHidden),
               matrix(copies * 2 * kInner, kHidden),
               matrix(copies * kHidden, kInner)};
    }
    final_norm = norm(kHidden);
    head = near(0, kVocabulary * kHidden, 0.25F);
    for (const int length : kPromptLengths) {
      for (int i = 0; i < length; ++i) prompts.push_back(static_cast<int>(random() % kVocabulary));
    }
  }

  int experts;
  Values embedding, final_norm, head;
  std::array<Layer, kWindows.size()> layers;
  std::vector<int32_t> prompts;  // One after another.
};

}  // namespace example
