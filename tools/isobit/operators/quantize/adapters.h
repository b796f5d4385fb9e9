// lut_quantize in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

void add_quantize_adapters(std::vector<Adapter>& list);

struct QuantizeSpec {
  enum Values {
    kNormal,
    kSpecial,     // Hard values here and there, and blocks of zeros, tiny values and huge ones.
    kBorders,     // Within a few ulp of the midpoints between entries.
    kCancelling,  // Scales of either sign and a small sum, which any other order of adding changes.
  };

  // nf4, fp4, dynamic, or table16 or table256 for a random one. "scales" is nesting alone.
  std::string table = "nf4";
  std::string dtype = "bf16";
  int64_t count = 0;
  int64_t block_size = 64;
  int64_t nested_block_size = 0;  // 0 for plain scales.
  Values values = kNormal;
};

Case make_quantize_case(Generator& generator, const QuantizeSpec& spec);

std::vector<Recipe> quantize_conformance_cases();
std::vector<Workload> quantize_workloads();

// isobit_lut_dynamic_table.
Tensor dynamic_table();

}  // namespace isobit::tools
