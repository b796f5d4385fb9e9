// The mHC family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"
#include "isobit/mhc.h"

namespace isobit::tools {

void add_mhc_adapters(std::vector<Adapter>& list);

// These check the frame's case and give it buffers. Without `after`, the case has the residual.
isobit_mhc_post_args bind_mhc_post_args(Frame& frame);
isobit_mhc_pre_args bind_mhc_pre_args(Frame& frame, const isobit_mhc_post_args* after = nullptr);

enum class MhcValues {
  kPlain,
  kRowScaled,  // Neighbouring tokens differ in size by large factors.
  kTiny,       // Near 1e-11, with rms_eps = 1e-20. For bf16.
  kMassive,    // A few channels are 3000 times the rest, and their weights are tiny or zero.
  kSaturated,  // Logits of some hundreds.
  kSpecial,    // Every third token has zeros, subnormals, infinities and NaNs.
};

struct MhcSpec {
  std::string op = "mhc_pre";
  int64_t tokens = 1;
  int64_t streams = 4;
  int64_t hidden = 4096;
  std::string type = "BF16";
  MhcValues values = MhcValues::kPlain;
  std::string norm_type;  // Empty for no norm.
  bool shifted = false;
  int64_t padding = 0;  // Elements after each row of H.
  bool in_place = false;
  int64_t misalign = 0;
  int64_t sinkhorn_iters = 20;
  bool grid = false;
  bool packed = false;  // Before the call.
  std::string rounded;  // A precision, or empty.
  bool on_one_multiprocessor = false;
};

Case make_mhc_case(Generator& generator, const MhcSpec& spec);

std::vector<Recipe> mhc_conformance_cases(const std::string& op);
std::vector<Workload> mhc_workloads(const std::string& op);
std::vector<Recipe> mhc_pack_cases();
std::vector<Workload> mhc_pack_workloads();

}  // namespace isobit::tools
