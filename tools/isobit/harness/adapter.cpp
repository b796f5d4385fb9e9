#include "harness/adapter.h"

#include <fnmatch.h>

#include "base/error.h"

namespace isobit::tools {

Case Recipe::make() const {
  Generator generator(name);
  Case made = build(generator);
  made.attributes["op"] = name.substr(0, name.find('/'));
  return made;
}

Recipe extended(const Recipe& base, const std::string& suffix, const Metadata& attributes) {
  return {base.name + suffix, [=](Generator& generator) {
            Case made = base.build(generator);
            made.attributes.insert(attributes.begin(), attributes.end());
            return made;
          }};
}

Recipe misaligned(const Recipe& aligned, int bytes) {
  return extended(aligned, concat("-misaligned", bytes), {{"misalign", concat(bytes)}});
}

std::pair<int64_t, int64_t> selected_range(const Case& given, int64_t total,
                                           const std::string& prefix) {
  const int64_t begin = given.integer(prefix + "begin", 0);
  const int64_t end = given.integer(prefix + "end", total);
  require(0 <= begin && begin <= end && end <= total, "attributes '", prefix, "begin' and '",
          prefix, "end' (", begin, ", ", end, ") are not a range within ", total);
  return {begin, end - begin};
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
