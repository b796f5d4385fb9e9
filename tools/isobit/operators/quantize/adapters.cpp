// Where lut_quantize's cases differ from its descriptions.
#include "operators/quantize/adapters.h"

#include "harness/binding.h"
#include "isobit/quantize.h"
#include "operators/lut/adapters.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/quantize/digests.inc"
};

Invoke bind_lut_quantize(Frame& frame) {
  const Case& given = frame.given();
  const bool nests_alone = given.has_tensor("absmax") && !given.has_tensor("x");
  Binding binding(frame, nests_alone ? "lut_nest_scales" : "lut_quantize");
  if (!nests_alone) binding.set("format", lut_format_of(given));
  if (nests_alone || given.has_attribute("nested_blocksize") || given.has_tensor("nested_table")) {
    binding.want("absmax_codes").rename("absmax_codes", "absmax_code");
    binding.set("nested_block_size", given.integer("nested_blocksize", 256));
    if (!given.has_tensor("nested_table")) {
      binding.set_pointer("nested_table", frame.input("nested_table", dynamic_table()));
    }
  }
  return binding.finish();
}

}  // namespace

Tensor dynamic_table() {
  const float* entries = isobit_lut_dynamic_table();
  return Tensor::of<float>("F32", {256}, {entries, entries + 256});
}

void add_quantize_adapters(std::vector<Adapter>& list) {
  list.push_back({"lut_quantize", bind_lut_quantize, quantize_conformance_cases, kDigests,
                  quantize_workloads});
}

}  // namespace isobit::tools
