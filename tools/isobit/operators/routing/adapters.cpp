// Where the routing family's cases differ from its descriptions.
#include "operators/routing/adapters.h"

#include "harness/binding.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/routing/digests.inc"
};

// With the attribute `width`, only the start of each row counts, and the rest is padding.
Binding padded(Frame& frame, const std::string& width) {
  Binding binding(frame, frame.given().text("op"));
  if (frame.given().has_attribute(width)) {
    binding.set(width, frame.given().integer(width)).allow_padding();
  }
  return binding;
}

Invoke bind_route(Frame& frame) {
  Binding binding = padded(frame, "experts");
  if (!frame.given().has_attribute("scale")) binding.set("scale", 0);
  return binding.finish();
}

Invoke bind_expert_sum(Frame& frame) { return padded(frame, "hidden").finish(); }

}  // namespace

void add_routing_adapters(std::vector<Adapter>& list) {
  list.push_back({"route", bind_route, route_conformance_cases, kDigests, route_workloads});
  list.push_back({"expert_sum", bind_expert_sum, expert_sum_conformance_cases, kDigests,
                  expert_sum_workloads});
}

}  // namespace isobit::tools
