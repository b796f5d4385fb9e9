// The subcommands. Each returns its exit code, or throws for exit code 2.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "isobit/core.hpp"

namespace isobit::cli {

enum ExitCode { kSuccess = 0, kMismatch = 1, kFailure = 2 };

// Where to compute.
struct Target {
  std::string backend = "auto";
  std::string device = "0";
  std::string tuning_file;
  int64_t threads = 0;
  uint64_t seed = 0;
};

// Says on standard error what `auto` chose, and which tuning entries were not used.
Context open_context(const Target& target);

// One target for each GPU where the device is "all".
std::vector<Target> each_device(const Target& target);

struct InfoOptions {
  bool json = false;
};
int info(const Target& target, const InfoOptions& options);

struct DequantizeOptions {
  std::string input;
  std::string output;
  std::string dtype;
  std::string gptq_zeros;
  std::vector<std::string> harmless;
  bool force = false;
};
int dequantize(const Target& target, const DequantizeOptions& options);

struct InspectOptions {
  std::string input;
  std::string gptq_zeros;
  std::vector<std::string> harmless;
  bool decode = false;
};
int inspect(const InspectOptions& options);

struct QuantizeOptions {
  std::string input;
  std::string output;
  std::string type;
  int64_t block_size = 64;
  bool nested = false;
  std::vector<std::string> skip;
  bool force = false;
};
int quantize(const Target& target, const QuantizeOptions& options);

struct RunOptions {
  std::string input;
  std::string output;
  std::string variant;
};
int run(const Target& target, const RunOptions& options);

struct ConformOptions {
  std::string filter = "*";
  std::vector<std::pair<std::string, std::string>> skips;  // Patterns and reasons.
  std::string report;
  std::string dump;
  bool list = false;
  bool no_guards = false;
};
int conform(const Target& target, const ConformOptions& options);

struct CompareOptions {
  std::vector<std::string> reports;
  bool strict = false;
};
int compare(const CompareOptions& options);

struct BenchOptions {
  std::string filter = "*";
  std::string variant;
  std::string json;  // A file, or "-" for standard output.
  bool quick = false;
  bool list = false;
};
int bench(const Target& target, const BenchOptions& options);

struct TuneOptions {
  std::string filter = "*";
  std::string output;
};
int tune(const Target& target, const TuneOptions& options);

}  // namespace isobit::cli
