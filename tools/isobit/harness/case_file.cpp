#include "harness/case_file.h"

#include "base/error.h"
#include "files/located.h"
#include "files/safetensors.h"

namespace isobit::tools {
namespace {

constexpr const char* kVersionKey = "isobit_case_version";
constexpr int64_t kVersion = 1;

}  // namespace

Case read_case(const Path& path) {
  TensorFile file = read_tensors(path);
  Case given{std::move(file.metadata), std::move(file.tensors)};
  const int64_t version = located(path.string(), [&] { return given.integer(kVersionKey, 1); });
  require(version == kVersion, path.string(), ": ", kVersionKey, " is ", version,
          "; this release reads version ", kVersion);
  return given;
}

void write_case(const Path& path, const Case& given) {
  Metadata metadata = given.attributes;
  metadata[kVersionKey] = concat(kVersion);
  write_tensors(path, given.tensors, metadata);
}

void write_outputs(const Path& path, const std::string& op, const Tensors& outputs) {
  int32_t revision = 0;
  check(isobit_numerics_revision(op.c_str(), &revision));
  // Nothing here names the device, so that `cmp` can compare two devices' files.
  write_tensors(path, outputs,
                {{kVersionKey, concat(kVersion)},
                 {"output_of", op},
                 {"numerics_revision", concat(revision)}});
}

}  // namespace isobit::tools
