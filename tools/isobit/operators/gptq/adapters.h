// The GPTQ family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"
#include "isobit/gptq.h"

namespace isobit::tools {

void add_gptq_adapters(std::vector<Adapter>& list);

// Of v1, v1-gptqmodel, v2 or awq; 0 for any other name.
isobit_gptq_format gptq_format_named(std::string_view name);

// Reads the binding's inputs, among which is a weight at `field`.
class Binding;
void read_gptq_weight(Binding& binding, const std::string& field);

// The weight of a case, with its tensors copied into the frame.
isobit_gptq_weight bind_gptq_weight(Frame& frame);

struct GptqSpec {
  enum Index { kNone, kSequential, kActOrder };

  std::string format = "v1";  // v1, v1-gptqmodel, v2 or awq.
  int bits = 4;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t group_size = 128;
  Index index = kNone;
  std::string layout = "kn";
  std::string dtype = "f16";
  std::string scale_type = "F16";
  bool special_values = false;
};

Case make_gptq_case(Generator& generator, const GptqSpec& spec);

std::vector<Recipe> gptq_conformance_cases();
std::vector<Workload> gptq_workloads();

}  // namespace isobit::tools
