// The matmul family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"
#include "isobit/matmul.h"

namespace isobit::tools {

void add_matmul_adapters(std::vector<Adapter>& list);

// The whole of a case's weight, with its tensors copied into the frame.
struct MatmulSource {
  isobit_matmul_weight weight;
  isobit_matmul_pack_args args;
  isobit_gptq_weight gptq;
};

MatmulSource bind_matmul_source(Frame& frame, int64_t inputs);

// 0 for a plain product.
int64_t experts_of(const Case& given);

struct MatmulSpec {
  // nf4, fp4, table16, mxfp4, q4_0, iq4_nl, ggml-mxfp4, or GPTQ's v1, v1-gptqmodel, v2 or awq.
  std::string format = "nf4";
  int64_t rows = 1;
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t block_size = 64;
  std::string x_type = "BF16";
  std::string y_type;              // Empty for x's.
  std::string bias_type;           // Empty for none.
  std::string scale_type = "F16";  // GPTQ's.
  bool nested = false;
  bool act_order = false;
  int64_t experts = 0;
  int64_t top_k = 1;
  int64_t padding = 0;  // Of the rows of x and y.
  bool special_values = false;
  int64_t block_rows = 1;  // For `linear`, which has more formats.
};

Case make_matmul_case(Generator& generator, const MatmulSpec& spec);
// All of that but the weight.
void add_product_inputs(Generator& generator, const MatmulSpec& spec, Case& made);

// What follows the operator's name in a case's.
std::string product_name(const MatmulSpec& spec);
std::string packing_name(const MatmulSpec& spec);

// Every format and option of a weight, at an N and a K that fill no tile or segment evenly.
std::vector<MatmulSpec> four_bit_weights();

std::vector<Recipe> lut_matmul_conformance_cases();
std::vector<Recipe> matmul_pack_conformance_cases();
std::vector<Recipe> matmul_combine_conformance_cases();
std::vector<Workload> lut_matmul_workloads();
std::vector<Workload> matmul_pack_workloads();
std::vector<Workload> matmul_combine_workloads();

}  // namespace isobit::tools
