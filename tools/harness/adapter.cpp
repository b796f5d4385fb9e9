#include "harness/adapter.h"

#include <fnmatch.h>

#include "core/error.h"

namespace isobit::tools {

Case Recipe::make() const {
  Generator generator(name);
  Case made = build(generator);
  made.attributes["op"] = name.substr(0, name.find('/'));
  return made;
}

const Adapter& adapter_for(std::string_view op) {
  std::string known;
  for (const Adapter& adapter : adapters()) {
    if (adapter.op == op) return adapter;
    known += concat(known.empty() ? "" : ", ", adapter.op);
  }
  fail(ISOBIT_INVALID_ARGUMENT, "unknown operator '", op, "'; this release has ", known);
}

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 || name.starts_with(pattern + "/");
}

}  // namespace isobit::tools
