// The LUT family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"
#include "isobit/lut.h"

namespace isobit::tools {

void add_lut_adapters(std::vector<Adapter>& list);

// From the tensor or the attribute "table".
isobit_lut_format lut_format_of(const Case& given);

// For any operator whose cases hold such a weight.
class Binding;
void name_lut_scales(Binding& binding);

struct LutSpec {
  std::string table = "nf4";  // nf4, fp4, int8, or table16 or table256 for a random one.
  std::string dtype = "bf16";
  int64_t count = 0;
  int64_t block_size = 64;
  int64_t nested_block_size = 0;  // 0 for plain scales.
  bool special_values = false;
};

Case make_lut_case(Generator& generator, const LutSpec& spec);

std::vector<Recipe> lut_conformance_cases();
std::vector<Workload> lut_workloads();

std::vector<Recipe> ggml_conformance_cases();
std::vector<Workload> ggml_workloads();

std::vector<Recipe> mxfp4_conformance_cases();
std::vector<Workload> mxfp4_workloads();

std::vector<Recipe> nvfp4_conformance_cases();
std::vector<Workload> nvfp4_workloads();

// Elements [begin, end) of the same case.
Recipe range_of(const Recipe& whole, int64_t begin, int64_t end);

}  // namespace isobit::tools
