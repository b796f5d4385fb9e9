// The LUT family in the command.
#pragma once

#include <string>
#include <string_view>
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

// One of ggml's types of whole numbers: those from Q4_1 to Q6_K.
struct GgmlIntegers {
  std::string_view name;
  isobit_ggml_type type;
  int values;  // Of a block.
  int bytes;
};

inline constexpr GgmlIntegers kGgmlIntegers[] = {
    {"q4_1", ISOBIT_GGML_Q4_1, 32, 20},   {"q5_0", ISOBIT_GGML_Q5_0, 32, 22},
    {"q5_1", ISOBIT_GGML_Q5_1, 32, 24},   {"q8_0", ISOBIT_GGML_Q8_0, 32, 34},
    {"q4_k", ISOBIT_GGML_Q4_K, 256, 144}, {"q5_k", ISOBIT_GGML_Q5_K, 256, 176},
    {"q6_k", ISOBIT_GGML_Q6_K, 256, 210}};

// Null for any other name.
const GgmlIntegers* ggml_integers_named(const std::string& name);

// Random blocks, as [rows, bytes]. One f16 factor in `special_every` is special, unless that is 0.
Tensor make_ggml_integers(Generator& generator, const GgmlIntegers& kind, int64_t rows,
                          int64_t columns, int64_t special_every);

std::vector<Recipe> ggml_conformance_cases();
std::vector<Workload> ggml_workloads();

std::vector<Recipe> mxfp4_conformance_cases();
std::vector<Workload> mxfp4_workloads();

std::vector<Recipe> nvfp4_conformance_cases();
std::vector<Workload> nvfp4_workloads();

// Elements [begin, end) of the same case.
Recipe range_of(const Recipe& whole, int64_t begin, int64_t end);

}  // namespace isobit::tools
