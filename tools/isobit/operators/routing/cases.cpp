// The conformance cases and workloads of the routing operators. A name's inputs never change.
#include <array>

#include "base/error.h"
#include "numerics/formats.h"
#include "operators/routing/adapters.h"

namespace isobit::tools {
namespace {

using enum RouteValues;

// To whole multiples of `step`, towards zero.
void coarsen(Tensor& tensor, float step) {
  numerics::with_float_format(dtype_of(tensor.type), [&]<class Format>(Format) {
    for (auto& bits : tensor.as<typename Format::Bits>()) {
      bits = Format::round(static_cast<float>(static_cast<int>(Format::widen(bits) / step)) * step);
    }
  });
}

Recipe recipe_of(const RouteSpec& spec) {
  constexpr std::array kValueNames{"", "-tied", "-wide", "-special"};
  std::string name =
      concat("route/", lower_case(spec.type), "-t", spec.tokens, "-e", spec.experts, "-k",
             spec.top_k, "-", spec.score, spec.normalize ? "-normalized" : "",
             spec.biased ? "-biased" : "", kValueNames[static_cast<int>(spec.values)]);
  if (spec.groups != 1) name += concat("-groups", spec.groups);
  if (spec.padding != 0) name += concat("-padded", spec.padding);
  return {name, [=](Generator& generator) { return make_route_case(generator, spec); }};
}

Recipe recipe_of(const ExpertSumSpec& spec) {
  std::string name = concat("expert_sum/", lower_case(spec.type), "-t", spec.tokens, "-k",
                            spec.top_k, "-h", spec.hidden, spec.special ? "-special" : "");
  if (!spec.result_type.empty()) name += "-to-" + lower_case(spec.result_type);
  if (spec.padding != 0) name += concat("-padded", spec.padding);
  return {name, [=](Generator& generator) { return make_expert_sum_case(generator, spec); }};
}

// The last one is there at an odd address too.
template <class Spec>
std::vector<Recipe> recipes_of(std::initializer_list<Spec> specs) {
  std::vector<Recipe> cases;
  for (const Spec& spec : specs) cases.push_back(recipe_of(spec));
  cases.push_back(misaligned(cases.back(), 1));
  return cases;
}

}  // namespace

Case make_route_case(Generator& generator, const RouteSpec& spec) {
  Case made{{{"op", "route"},
             {"top_k", concat(spec.top_k)},
             {"score", spec.score},
             {"normalize", spec.normalize ? "1" : "0"}}};
  made.tensors["logits"] = generator.normal(spec.type, {spec.tokens, spec.experts + spec.padding},
                                            spec.values == kWide ? 8 : 0);
  if (spec.biased) made.tensors["bias"] = generator.normal("F32", {spec.experts}, -3);
  for (auto& [name, tensor] : made.tensors) {
    if (spec.values == kTied) coarsen(tensor, name == "bias" ? 0.25F : 1);
    if (spec.values == kSpecial) generator.add_special_values(tensor, name == "bias" ? 16 : 4);
  }
  if (spec.groups != 1) {
    made.attributes["groups"] = concat(spec.groups);
    made.attributes["top_groups"] = concat(spec.groups / 2);
    made.attributes["scale"] = "2.5";
  }
  if (spec.padding != 0) made.attributes["experts"] = concat(spec.experts);
  return made;
}

Case make_expert_sum_case(Generator& generator, const ExpertSumSpec& spec) {
  Case made{{{"op", "expert_sum"}}};
  made.tensors["x"] =
      generator.normal(spec.type, {spec.tokens * spec.top_k, spec.hidden + spec.padding});
  made.tensors["weights"] = generator.normal("F32", {spec.tokens, spec.top_k}, -1);
  if (spec.special) generator.add_special_values(made.tensors["x"], 8);
  if (!spec.result_type.empty()) made.attributes["dtype"] = lower_case(spec.result_type);
  if (spec.padding != 0) made.attributes["hidden"] = concat(spec.hidden);
  return made;
}

std::vector<Recipe> route_conformance_cases() {
  return recipes_of<RouteSpec>({
      {0, 8, 2},
      {3, 1, 1, "softmax", false},
      {9, 8, 2, "softmax", true, false, "BF16", kTied},
      {3, 128, 8, "softmax", false, false, "F16"},
      {5, 60, 4, "softmax", true, true, "F32", kWide},
      {9, 6, 3, "sigmoid", true, true, "F32", kWide},
      {16, 7, 3, "softmax", false, true, "F32", kSpecial},
      {16, 12, 4, "sigmoid", true, false, "F16", kSpecial, 4},
      {3, 256, 8, "sigmoid", true, true, "F32", kPlain, 8},
      {5, 32, 3, "sigmoid", false, true, "F32", kTied, 32},
      {1, 1024, 35, "softmax", true, false, "BF16"},
      // Many ties within one lane's experts.
      {2, 160, 12, "softmax", true, false, "F32", kTied},
      {3, 70, 6, "sigmoid", false, true, "BF16", kTied, 1, 3},
  });
}

std::vector<Recipe> expert_sum_conformance_cases() {
  return recipes_of<ExpertSumSpec>({
      {0, 2, 8},
      {3, 2, 1096, "BF16"},
      {2, 8, 64, "F32", "BF16", true},
      {2, 5, 72, "F16", "F32", true, 8},
      {2, 4, 40, "F32", "F16", true},
      {3, 1, 261, "F16", "", true},
      {2, 3, 37, "F32", "", false, 2},
      {2, 6, 24, "BF16", "", true},
  });
}

std::vector<Workload> route_workloads() {
  std::vector<Workload> workloads;
  for (const int64_t tokens : {1, 4096}) {
    workloads.push_back({recipe_of(RouteSpec{tokens, 8, 2}), Workload::kBench | Workload::kTune});
    workloads.push_back({recipe_of(RouteSpec{tokens, 128, 8})});
    workloads.push_back({recipe_of({tokens, 256, 8, "sigmoid", true, true, "F32", kPlain, 8})});
  }
  return workloads;
}

std::vector<Workload> expert_sum_workloads() {
  std::vector<Workload> workloads;
  for (const int64_t tokens : {1, 64, 2048}) {
    workloads.push_back(
        {recipe_of(ExpertSumSpec{tokens, 8, 2048}), Workload::kBench | Workload::kTune});
    workloads.push_back({recipe_of(ExpertSumSpec{tokens, 2, 4096, "F32"})});
  }
  return workloads;
}

}  // namespace isobit::tools
