#include "conformance/suite.h"

#include <algorithm>

#include "base/error.h"
#include "conformance/digest.h"
#include "harness/execute.h"
#include "runtime/context.h"

namespace isobit::tools {
namespace {

// Each is a NaN or a large number, and an unwritten byte cannot be right under both.
constexpr uint8_t kFirstPoison = 0x7b;
constexpr uint8_t kOtherPoison = 0xff;

// A digest does not say where two results differ, so ask a back end that gets it right.
std::string locate_difference(const Case& given, const Tensors& got, std::string_view expected) {
  for (const isobit_backend backend : {ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32}) {
    const Tensors reference = execute(Context({.backend = backend}), given);
    if (digest_of(reference) == expected) return first_difference(got, reference);
  }
  return concat("the digest is ", digest_of(got), ", expected ", expected,
                ", which neither the CPU nor the simulator gives here");
}

std::string replay_command(const Context& context, const std::string& name,
                           const std::string& variant) {
  const Device& device = context.get()->device;
  std::string command =
      concat("isobit conform --filter ", name, " --dump cases && isobit run cases/", name,
             ".safetensors -o out.safetensors --backend ", backend_name(device.backend));
  if (device.index != 0) command += concat(" --device ", device.index);
  if (device.seed != 0) command += concat(" --seed ", device.seed);
  if (!variant.empty()) command += concat(" --variant ", variant);
  return command;
}

CaseResult check_case(const Context& context, const Adapter& adapter, const Recipe& recipe,
                      Guards guards) {
  const auto built_in = std::ranges::find(adapter.digests, recipe.name, &Digest::name);
  const Case given = recipe.make();
  BoundCase bound(context, given, guards);
  std::vector<std::string> variants = compiled_variants(context, adapter.op);
  variants.insert(variants.begin(), "");

  CaseResult result;
  for (const std::string& variant : variants) {
    std::string ran = variant;
    result.digest.clear();
    try {
      std::vector<Launch> launches =
          bound.run(variant, variant.empty() ? kFirstPoison : kOtherPoison);
      const bool is_model = adapter.model_revision != 0;
      std::erase_if(launches,
                    [&](const Launch& launch) { return !is_model && launch.op != adapter.op; });
      for (const Launch& launch : launches) result.variants.emplace(launch.variant);
      if (variant.empty() && !is_model) ran = own_variant(launches);
      const Tensors got = bound.frame().outputs();
      result.digest = digest_of(got);
      bound.frame().check_untouched();
      if (built_in == adapter.digests.end()) {
        result.failure = concat("no digest is built in; it gave ", result.digest);
      } else if (result.digest != built_in->sha256) {
        result.failure = locate_difference(given, got, built_in->sha256);
      }
    } catch (const Error& error) {
      if (error.status() != ISOBIT_DEVICE_ERROR) throw;
      result.failure = error.what();
    }
    if (!result.failure.empty()) {
      result.failure = concat(ran.empty() ? "" : concat("variant ", ran, ": "), result.failure,
                              "\n  replay: ", replay_command(context, recipe.name, ran));
      break;
    }
  }
  return result;
}

void check_skips(const Skips& skips, std::vector<Recipe> left) {
  for (const auto& skip : skips) {
    require(!skip.second.empty(), "--skip '", skip.first, "' has an empty reason");
    require(std::erase_if(
                left, [&](const Recipe& recipe) { return matches(skip.first, recipe.name); }) > 0,
            "--skip '", skip.first, "' matches no case that would run");
  }
  require(!left.empty(), "--skip leaves no case to run");
}

// Empty if the case is to run.
std::string reason_to_skip(const std::string& name, const std::string& filter, const Skips& skips) {
  if (!matches(filter, name)) return concat("not selected by --filter ", filter);
  for (const auto& [pattern, reason] : skips) {
    if (matches(pattern, name)) return reason;
  }
  return {};
}

}  // namespace

std::vector<Recipe> select_cases(const std::string& filter) {
  std::vector<Recipe> selected;
  for (const Adapter& adapter : adapters()) {
    for (Recipe& recipe : adapter.conformance_cases()) {
      if (matches(filter, recipe.name)) selected.push_back(std::move(recipe));
    }
  }
  require(!selected.empty(), "--filter '", filter,
          "' matches no case; 'isobit conform --list' names them");
  return selected;
}

Report run_conformance(const Context& context, const std::string& filter, Guards guards,
                       std::ostream& log, const Skips& skips) {
  check_skips(skips, select_cases(filter));
  Report report = start_report(context);
  for (const Adapter& adapter : adapters()) {
    std::vector<std::string> never_ran = compiled_variants(context, adapter.op);
    // A filter asks about some cases only, and a case that fails stops at that variant.
    bool owes_every_variant = true;
    bool any_ran = false;
    for (const Recipe& recipe : adapter.conformance_cases()) {
      ++report.suite_size;
      if (const std::string reason = reason_to_skip(recipe.name, filter, skips); !reason.empty()) {
        report.skipped[recipe.name] = reason;
        owes_every_variant &= matches(filter, recipe.name);
        continue;
      }
      any_ran = true;
      const CaseResult& result = report.cases[recipe.name] =
          check_case(context, adapter, recipe, guards);
      std::erase_if(never_ran, [&](const auto& name) { return result.variants.contains(name); });
      if (!result.failure.empty()) {
        log << "FAIL " << recipe.name << ": " << result.failure << '\n' << std::flush;
        owes_every_variant = false;
      }
    }
    if (!owes_every_variant || !any_ran) continue;
    for (const std::string& variant : never_ran) {
      report.failures.push_back(concat("no case launched variant ", variant, " of ", adapter.op));
      log << "FAIL " << report.failures.back() << '\n';
    }
  }
  return report;
}

}  // namespace isobit::tools
