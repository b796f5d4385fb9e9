// Everything that a checkpoint says about its quantization, checked against what we understand.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/formats.h"

namespace isobit::tools {

// How a config says that some FP8 or integer weights are stored. A layer's shapes choose among
// them, so the patterns that name its targets, which are Python's, are never run.
struct Scheme {
  static constexpr int64_t kWhole = INT64_MAX;

  bool is_float = true;
  int64_t bits = 8;
  // So many of the weight share a scale.
  int64_t block_rows = kWhole;
  int64_t block_columns = kWhole;
  bool has_zero_points = false;
  bool has_g_idx = false;

  auto operator<=>(const Scheme&) const = default;
};

class Settings {
 public:
  // Fails for a method, a setting or a header mark that we do not understand.
  Settings(const Checkpoint& checkpoint, const FormatOptions& options);
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  // Fails with the message, unless the user has vouched for `name` or its last parts. Then it
  // warns.
  void doubt(const std::string& name, const std::string& message) const;
  // Only the first warning on a topic is given: a checkpoint repeats itself for every layer.
  void warn(const std::string& topic, const std::string& message) const;

  const Checkpoint& checkpoint;
  const FormatOptions& options;
  // The checkpoint's own, and then those of kRepeatedConfigName and of the shards' headers.
  std::vector<const QuantizationConfig*> configs;
  std::set<Scheme> schemes;
  // Some config says that a U8 `weight` with only a `weight_scale` is MXFP4.
  bool names_mxfp4 = false;
  bool quantizes_cache = false;
  // `isobit quantize` wrote it, so all but its layers are as the plain model had them.
  bool is_own_output = false;
  // The formats that ComfyUI's marks give, by layer.
  std::map<std::string, std::string> comfy_formats;
  // ModelOpt wrote a config into a header, as it does for diffusion models.
  bool has_modelopt_header = false;

 private:
  std::deque<QuantizationConfig> more_configs_;
  mutable std::set<std::string> warned_;
};

enum class Method { kBitsandbytes, kGptq, kFloat4, kFp8, kCompressedTensors, kModelOpt, kQuark };

// From its quant_method, or else its keys. AWQ and AutoRound count as GPTQ.
Method method_of(const Json& config);
std::string method_name(const Json& config);

// Each key is one that we act on or know to be harmless, with a value that we support.
void check_known_settings(const Settings& settings, const QuantizationConfig& config);
void check_known_comfy_settings(const Settings& settings, const Json& layer);
void check_known_quant_state(const Settings& settings, const Json& state);

// Adds to `schemes` and the flags that follow it.
void read_schemes(const Json& config, Settings& settings);

// Of a setting that may be missing. The text is in lower case, and 4, 4.0 and "4" are the same.
std::string text_setting(const Json& config, std::initializer_list<std::string_view> spellings);
std::optional<int64_t> number_setting(const Json& config,
                                      std::initializer_list<std::string_view> spellings);
std::optional<bool> flag_setting(const Json& config, std::string_view key);

inline constexpr std::string_view kSupportedFormats =
    "isobit reads bitsandbytes, GPTQ, AWQ, AutoRound's integers, FP8, MXFP4, NVFP4 and "
    "compressed-tensors' integers";

}  // namespace isobit::tools
