#include <iomanip>
#include <iostream>

#include "cli/commands.h"
#include "config.h"
#include "conformance/machine_code.h"
#include "files/json.h"
#include "files/sha256.h"
#include "harness/adapter.h"
#include "harness/execute.h"
#include "platform/build.h"
#include "runtime/context.h"
#include "runtime/operators.h"

namespace isobit::cli {
namespace {

using tools::Json;

Json describe_gpus() {
  Json gpus = Json::array();
  int32_t count = 0;
  check(isobit_gpu_count(&count));
  for (int32_t index = 0; index < count; ++index) {
    try {
      const Context context({.backend = ISOBIT_BACKEND_GPU, .device = index});
      const Device& device = context.get()->device;
      gpus.push_back(device.name + ", running " + device.architecture + " code, " + device.driver);
    } catch (const Error& error) {
      gpus.push_back(std::string("unusable: ") + error.what());
    }
  }
  return gpus;
}

Json describe_operator(const Context& context, int index) {
  const OperatorInfo& op = operators()[index];
  Json json = {{"numerics_revision", op.revision},
               {"compiled_variants", tools::compiled_variants(context, op.name)},
               {"variants", Json::array()},
               {"digests", Json::object()},
               {"table", Json::object()}};
  for (const VariantBase& variant : op.variants) {
    json["variants"].push_back({{"name", variant.name},
                                {"shared_bytes", variant.shared_bytes},
                                {"only_on", variant.only_on}});
  }
  for (const tools::Digest& digest : tools::adapter_for(op.name).digests) {
    if (!tools::matches(std::string(op.name), std::string(digest.name))) continue;
    json["digests"][std::string(digest.name)] = digest.sha256;
  }
  if (context.info().backend == ISOBIT_BACKEND_CPU) return json;
  for (int c = 0; c < std::ssize(op.shape_classes); ++c) {
    json["table"][std::string(op.shape_classes[c])] =
        op.variants[context.get()->tuning.variant(index, c)].name;
  }
  return json;
}

Json describe(const Context& context) {
  const isobit_context_info chosen = context.info();
  const std::string_view built = platform::built_architectures();
  Json json = {{"version", isobit_version()},
               {"compiler", platform::built_compiler()},
               {"machine_code", tools::built_machine_code()},
               {"vendor", platform::built_vendor()},
               {"architectures", built.empty() ? "none" : built.substr(0, built.size() - 1)},
               {"tuning_build", ISOBIT_TUNING != 0},
               {"backend", tools::backend_name(chosen.backend)},
               {"device", chosen.device_name},
               {"cpu_threads", chosen.cpu_threads},
               {"tuning", chosen.tuning}};
  try {
    json["gpus"] = describe_gpus();
  } catch (const Error& error) {
    json["gpus"] = Json::array({error.what()});
  }
  for (int index = 0; index < std::ssize(operators()); ++index) {
    json["operators"][std::string(operators()[index].name)] = describe_operator(context, index);
  }
  // Scripts read this key to learn whether two builds differ.
  tools::Sha256 whole;
  whole.add(json["machine_code"].dump());
  for (const Json& op : json["operators"]) whole.add(op["digests"].dump());
  json["source_hash"] = whole.finish();
  return json;
}

void print(const Json& json) {
  const auto line = [](const std::string& label, const std::string& value) {
    std::cout << std::left << std::setw(23) << label << ' ' << value << '\n';
  };
  const auto text = [&](const char* key) { return json[key].get<std::string>(); };
  line("isobit", text("version"));
  line("code and digests", text("source_hash"));
  line("GPU vendor built", text("vendor"));
  line("architectures built", text("architectures"));
  line("variants built", json["tuning_build"] == true ? "all" : "those that the tables select");
  if (json["gpus"].empty()) line("GPUs", "none found");
  for (const auto& gpu : json["gpus"].items()) line("GPU " + gpu.key(), gpu.value());
  line("back end", text("backend") + ": " + text("device"));
  if (text("backend") == "cpu") line("CPU threads", json["cpu_threads"].dump());
  line("tuning table", text("tuning"));
  for (const auto& op : json["operators"].items()) {
    line(op.key(), "numerics revision " + op.value()["numerics_revision"].dump());
    for (const auto& row : op.value()["table"].items()) line("  " + row.key(), row.value());
    std::string compiled;
    for (const Json& name : op.value()["compiled_variants"])
      compiled += " " + name.get<std::string>();
    if (!compiled.empty()) line("  (compiled)", compiled.substr(1));
  }
}

// A GPU that cannot be used must not hide the others.
Context open_or_list_gpus(const Target& target) {
  try {
    return open_context(target);
  } catch (const Error& error) {
    const Json gpus = error.status() == ISOBIT_UNSUPPORTED ? describe_gpus() : Json::array();
    for (size_t index = 0; index < gpus.size(); ++index) {
      std::cerr << "isobit: GPU " << index << ": " << gpus[index].get<std::string>() << '\n';
    }
    throw;
  }
}

}  // namespace

int info(const Target& target, const InfoOptions& options) {
  const Json json = describe(open_or_list_gpus(target));
  if (options.json) {
    std::cout << tools::dump_json(json);
  } else {
    print(json);
  }
  return kSuccess;
}

}  // namespace isobit::cli
