#include "harness/execute.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.h"
#include "runtime/context.h"
#include "runtime/operators.h"

namespace isobit::tools {
namespace {

std::string element_bits(const Tensor& tensor, int64_t index, int64_t width) {
  std::string text = "0x";
  for (int64_t byte = width - 1; byte >= 0; --byte) {
    std::array<char, 3> digits{};
    std::snprintf(digits.data(), digits.size(), "%02x", tensor.bytes[index * width + byte]);
    text += digits.data();
  }
  return text;
}

}  // namespace

std::string_view backend_name(isobit_backend backend) {
  static constexpr std::array kNames{"auto", "gpu", "cpu", "sim32", "sim64"};
  return kNames.at(backend);
}

std::vector<std::string> compiled_variants(const Context& context, std::string_view op) {
  const int index = find_operator(op);
  if (index < 0 && adapter_for(op).model_revision != 0) return {};
  std::vector<std::string> names;
  const std::vector<VariantBase>& variants = operators()[index].variants;
  for (int v = 0; v < std::ssize(variants); ++v) {
    if (tuning::can_run(context.get()->device, index, v)) names.emplace_back(variants[v].name);
  }
  return names;
}

std::string_view own_variant(const std::vector<Launch>& launches) {
  const auto own = std::ranges::find_if(
      launches, [](const Launch& launch) { return launch.variant != "generic"; });
  return own != launches.end() ? own->variant : launches.empty() ? "" : "generic";
}

Context with_variant(const Context& context, std::string_view op, std::string_view variant,
                     std::vector<Launch>* trace) {
  auto copy = std::make_unique<isobit_context>(*context.get());
  copy->trace = trace;
  if (!variant.empty()) {
    const std::vector<std::string> compiled = compiled_variants(context, op);
    require(std::ranges::count(compiled, variant) == 1, op, " has no variant '", variant,
            "' compiled for ", copy->device.name, "; 'isobit info' lists those that it has");
    const int index = find_operator(op);
    copy->tuning.force(index, operators()[index].find_variant(variant));
  }
  return Context(copy.release());
}

Context with_device(const Context& context, const Device& device) {
  auto copy = std::make_unique<isobit_context>(*context.get());
  copy->device = device;
  return Context(copy.release());
}

Context with_seed(const Context& context, uint64_t seed) {
  Device device = context.get()->device;
  device.seed = seed;
  return with_device(context, device);
}

BoundCase::BoundCase(const Context& context, const Case& given, Guards guards)
    : frame_(context, given, guards), invoke_(adapter_for(given.text("op")).bind(frame_)) {
  frame_.machine().synchronize();
}

std::vector<Launch> BoundCase::run(std::string_view variant, uint8_t poison) {
  std::vector<Launch> launches;
  const Context forced =
      with_variant(frame_.context(), frame_.given().text("op"), variant, &launches);
  frame_.reset(poison);
  invoke_(forced, frame_.machine().stream());
  frame_.machine().synchronize();
  return launches;
}

Tensors execute(const Context& context, const Case& given, std::string_view variant) {
  BoundCase bound(context, given);
  bound.run(variant);
  bound.frame().check_untouched();
  return bound.frame().outputs();
}

std::string first_difference(const Tensors& got, const Tensors& expected) {
  for (const auto& [name, wanted] : expected) {
    if (!got.contains(name)) return concat(name, " is missing");
    const Tensor& found = got.at(name);
    if (found.type != wanted.type || found.shape != wanted.shape) {
      return concat(name, " is ", found.type, " ", to_string(found.shape), ", expected ",
                    wanted.type, " ", to_string(wanted.shape));
    }
    if (found.bytes == wanted.bytes) continue;
    const int64_t width = std::max(1, type_bits(wanted.type) / 8);
    const int64_t index =
        (std::ranges::mismatch(found.bytes, wanted.bytes).in1 - found.bytes.begin()) / width;
    return concat(name, "[", index, "] is ", element_bits(found, index, width), ", expected ",
                  element_bits(wanted, index, width));
  }
  return got.size() == expected.size() ? "" : "there are more outputs than expected";
}

}  // namespace isobit::tools
