// The routing family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

void add_routing_adapters(std::vector<Adapter>& list);

enum class RouteValues {
  kPlain,
  kTied,     // Logits and biases on a coarse grid.
  kWide,     // Logits of some hundreds, whose scores underflow or saturate.
  kSpecial,  // With zeros, subnormals, infinities and NaNs.
};

struct RouteSpec {
  int64_t tokens = 1;
  int64_t experts = 8;
  int64_t top_k = 2;
  std::string score = "softmax";
  bool normalize = true;
  bool biased = false;
  std::string type = "F32";
  RouteValues values = RouteValues::kPlain;
  int64_t groups = 1;   // If there are several, half of them take part and the scale is 2.5.
  int64_t padding = 0;  // Elements after each row.
};

struct ExpertSumSpec {
  int64_t tokens = 1;
  int64_t top_k = 2;
  int64_t hidden = 4096;
  std::string type = "BF16";
  std::string result_type;  // Empty for the same.
  bool special = false;
  int64_t padding = 0;
};

Case make_route_case(Generator& generator, const RouteSpec& spec);
Case make_expert_sum_case(Generator& generator, const ExpertSumSpec& spec);

std::vector<Recipe> route_conformance_cases();
std::vector<Workload> route_workloads();
std::vector<Recipe> expert_sum_conformance_cases();
std::vector<Workload> expert_sum_workloads();

}  // namespace isobit::tools
