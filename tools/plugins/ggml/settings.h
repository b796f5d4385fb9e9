// What the environment asks of the back end. docs/llama-cpp.md lists it.
#pragma once

#include <isobit/linear.h>

#include <string>

namespace isobit::ggml {

struct Settings {
  bool strict = false;
  bool integer_route = false;
  bool save_memory = false;
  bool graphs = true;
  isobit_precision precision = ISOBIT_PRECISION_STANDARD;
  std::string tuning_file;
  // Why they cannot be used. Were loading to fail for it, llama.cpp would go on without us.
  std::string error;
};

const Settings& settings();

}  // namespace isobit::ggml
