// The attention family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

void add_attention_adapters(std::vector<Adapter>& list);

enum class AttentionValues {
  kPlain,
  kSpread,   // Keys and values differ in size by large factors, and scores by hundreds.
  kFlat,     // Every score is 0 and every value is the largest, which is on the bound.
  kSpecial,  // A few heads have zeros, subnormals, infinities and NaNs.
};

struct SequenceSpec {
  int32_t queries;
  int32_t keys;
};

struct AttentionSpec {
  std::vector<SequenceSpec> sequences;
  int64_t heads = 2;
  int64_t kv_heads = 1;
  int64_t width = 64;
  int64_t value_width = 0;
  std::string type = "BF16";
  AttentionValues values = AttentionValues::kPlain;
  bool sinks = false;
  Metadata attributes;  // Beside `scale`, and in place of causal=1.
};

struct AppendSpec {
  int64_t tokens = 1;
  int64_t heads = 0;
  int64_t kv_heads = 1;
  int64_t width = 64;
  int64_t value_width = 0;
  int64_t page_size = 4;
  std::string type = "BF16";
  std::string norm_type;  // Empty for no norms.
  int64_t pairs = 0;
  std::string layout = "half";
  bool special = false;  // Values, and slots outside the cache.
};

Case make_attention_case(Generator& generator, const AttentionSpec& spec);
Case make_append_case(Generator& generator, const AppendSpec& spec);

std::vector<Recipe> attention_conformance_cases();
std::vector<Workload> attention_workloads();
std::vector<Recipe> append_conformance_cases();
std::vector<Workload> append_workloads();

}  // namespace isobit::tools
