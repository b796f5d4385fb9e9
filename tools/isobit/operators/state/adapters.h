// The recurrent-state family in the command.
#pragma once

#include <string_view>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

void add_state_adapters(std::vector<Adapter>& list);

// Random states, for a step that `attributes` and `indices` describe.
struct StateSpec {
  int64_t layers = 2;
  int64_t rows = 8;
  int64_t width = 52;      // Of F32.
  int64_t conv_width = 0;  // Of BF16: a second kind of state, if it is not 0.
  Metadata attributes;
  Tensors indices;
};

Case make_state_case(Generator& generator, std::string_view op, const StateSpec& spec);

// Adds a step of `count` entries with distinct destinations, resets and padding.
void add_random_step(Generator& generator, int64_t count, int64_t gathered_count, Case& made);

std::vector<Recipe> state_conformance_cases(std::string_view op);
std::vector<Workload> state_workloads(std::string_view op);

}  // namespace isobit::tools
