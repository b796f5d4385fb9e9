// The linear family in the command. docs/operators/linear.md describes its case files.
#pragma once

#include <string>
#include <vector>

#include "isobit/linear.hpp"
#include "operators/matmul/adapters.h"

namespace isobit::tools {

void add_linear_adapters(std::vector<Adapter>& list);

// A weight, or a shard of one, with its tensors copied into the frame.
struct LinearSource {
  isobit_linear_weight weight;
  isobit_linear_pack_args args;
  isobit_gptq_weight gptq;
  int64_t expert_outputs;  // From one expert to the next in the source.

  [[nodiscard]] int64_t matrices() const { return std::max<int64_t>(weight.experts, 1); }
  // Every expert. `steps` and `own_steps` are [experts, N].
  void pack(const Context& context, isobit_stream stream) const;
  // Into storage of the frame.
  const void* packed_in(Frame& frame);
};

// The outputs that the case selects, with the whole of K.
LinearSource bind_linear_source(Frame& frame);

isobit_precision precision_of(const Case& given);

// Storage on 16 bytes, however the case misaligns its tensors.
void* aligned_storage(Frame& frame, const std::string& name, int64_t bytes);

// The shards of K that the attribute `shards` asks for. If there are several, each has the steps
// that all agree on.
std::vector<LinearSource> shards_of(Frame& frame, const LinearSource& whole);

// The columns of `whole` that a shard takes.
isobit_linear_round_args part_of_x(const isobit_linear_round_args& whole,
                                   const LinearSource& shard);
isobit_linear_shards gather_steps(Frame& frame, const isobit_linear_round_args& whole,
                                  const std::vector<LinearSource>& shards);

// Besides lut_matmul's, `format` may be f32, f16, bf16, fp8, int8, int4, int4-asymmetric or
// one of kGgmlIntegers.
Case make_linear_case(Generator& generator, const MatmulSpec& spec);
// For f32, int8 or int4: rows of x lie along rows of the weight, so that Σ|a·w| nears 2^24.
Case make_case_on_bound(Generator& generator, const MatmulSpec& spec);
// Likewise for Q5_1, with offsets of every size from none to those that cancel the products.
Case make_offsets_on_bound(Generator& generator, int64_t outputs);

// As four_bit_weights, for the other formats.
std::vector<MatmulSpec> other_linear_weights();
std::vector<MatmulSpec> ggml_linear_weights();

// A case of any operator of the family that has a weight. The block size is ignored for a dense
// one and for kGgmlIntegers.
Recipe linear_recipe(const std::string& op, MatmulSpec spec);
Recipe rounding_recipe(const MatmulSpec& spec);
Recipe at_high_precision(const Recipe& standard);
Recipe in_shards(const Recipe& whole, int shards);

std::vector<Recipe> linear_conformance_cases();
std::vector<Recipe> linear_pack_conformance_cases();
std::vector<Recipe> linear_expand_conformance_cases();
std::vector<Recipe> linear_round_conformance_cases();
std::vector<Recipe> linear_finish_conformance_cases();
std::vector<Workload> linear_workloads();
std::vector<Workload> linear_pack_workloads();
std::vector<Workload> linear_expand_workloads();
std::vector<Workload> linear_round_workloads();
std::vector<Workload> linear_finish_workloads();

}  // namespace isobit::tools
