#include "settings.h"

#include <strings.h>

#include <cstdlib>

namespace isobit::ggml {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Settings read_settings() {
  Settings read;
  const auto is_on = [&](const char* name, const char* off, const char* on) {
    const std::string value = variable(name);
    if (strcasecmp(value.c_str(), on) == 0) return true;
    if (!value.empty() && strcasecmp(value.c_str(), off) != 0) {
      read.error = std::string(name) + " is '" + value + "'; it must be " + off + " or " + on;
    }
    return false;
  };
  read.strict = is_on("ISOBIT_GGML_STRICT", "0", "1");
  read.integer_route = is_on("ISOBIT_GGML_INTEGER_ROUTE", "0", "1");
  read.save_memory = is_on("ISOBIT_GGML_SAVE_MEMORY", "0", "1");
  read.graphs = !is_on("ISOBIT_GGML_NO_GRAPHS", "0", "1");
  if (is_on("ISOBIT_GGML_PRECISION", "standard", "high")) read.precision = ISOBIT_PRECISION_HIGH;
  read.tuning_file = variable("ISOBIT_GGML_TUNING");
  return read;
}

}  // namespace

const Settings& settings() {
  static const Settings one = read_settings();
  return one;
}

}  // namespace isobit::ggml
