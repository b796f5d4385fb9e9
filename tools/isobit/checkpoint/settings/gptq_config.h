// What the configs of a GPTQ, AWQ or AutoRound checkpoint say, under any of their spellings.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/settings/settings.h"
#include "isobit/gptq.h"

namespace isobit::tools {

struct GptqConfig {
  enum class Family { kUnstated, kGptq, kAwq };

  std::string place;
  std::string section;
  Family family = Family::kUnstated;
  isobit_gptq_format zeros = ISOBIT_GPTQ_V1;  // For GPTQ layers.
  bool needs_g_idx = false;

  // The top-level values and those of single layers. A layer's shapes choose among them, so the
  // patterns, which are Python's regular expressions, are never run.
  std::set<int64_t> bits;
  std::set<int64_t> group_sizes;
};

// In order of precedence, or the defaults alone. Fails if one names a layout that we do not read.
std::vector<GptqConfig> read_gptq_configs(const Settings& settings);

}  // namespace isobit::tools
