// Where the sampling family's cases differ from its descriptions.
#include "operators/sampling/adapters.h"

#include "harness/binding.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/sampling/digests.inc"
};

// With the attribute "vocabulary", only the start of each row counts, and the rest is padding.
Invoke bind_logits(Frame& frame) {
  Binding binding(frame, frame.given().text("op"));
  if (frame.given().has_attribute("vocabulary")) {
    binding.set("vocabulary", frame.given().integer("vocabulary")).allow_padding();
  }
  return binding.finish();
}

}  // namespace

void add_sampling_adapters(std::vector<Adapter>& list) {
  for (const char* op : {"log_softmax", "token_logprobs", "sample"}) {
    list.push_back({op, bind_logits, [op] { return sampling_conformance_cases(op); }, kDigests,
                    [op] { return sampling_workloads(op); }});
  }
}

}  // namespace isobit::tools
