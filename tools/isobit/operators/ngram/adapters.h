// The n-gram family in the command.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

void add_ngram_adapters(std::vector<Adapter>& list);

// Each operator uses the fields that apply to it.
struct NgramSpec {
  int64_t count = 0;
  std::string token_type = "I32";
  int64_t vocabulary = 1000;
  int64_t sequences = 0;  // 0 for one, with no offsets.
  bool history = false;
  bool slots = false;  // With fresh sequences, and some that have no slot.

  int64_t modulus = 997;  // For n-grams, about each column's.
  int64_t order = 3;
  int64_t columns = 4;
  std::string combine = "xor";
  bool token_map = false;
  int barrier_from = -1;

  std::string table_type = "BF16";
  int64_t width = 8;
  int64_t sign_rows = 0;
  bool special_values = false;  // In the signs too, which are otherwise 1 or -1.

  bool faulty = false;  // Spoils every array that a call cannot check.
  int misalign = 0;
};

Case make_ngram_case(Generator& generator, std::string_view op, const NgramSpec& spec);

std::vector<Recipe> ngram_conformance_cases(std::string_view op);
std::vector<Workload> ngram_workloads(std::string_view op);

}  // namespace isobit::tools
