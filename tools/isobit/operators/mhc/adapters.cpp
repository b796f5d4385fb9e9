// Where the mHC family's cases differ from its descriptions.
#include "operators/mhc/adapters.h"

#include "harness/binding.h"
#include "isobit/mhc.hpp"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/mhc/digests.inc"
};

// With the attribute "hidden", only the start of each row counts, and the rest is padding.
Binding start(Frame& frame, std::string_view call) {
  Binding binding(frame, call);
  if (frame.given().has_attribute("hidden")) {
    binding.set("hidden", frame.given().integer("hidden")).allow_padding();
  }
  return binding;
}

Binding post_binding(Frame& frame) {
  Binding binding = start(frame, "mhc_post");
  if (frame.given().integer("in_place", 0) == 0) return binding;
  const void* streams = frame.in_out("out", frame.given().tensor("residual"));
  binding.place("residual", streams).set_pointer("out", streams).read_inputs();
  return binding.set("out_stream_stride", binding.get("residual_stream_stride"));
}

Binding pre_binding(Frame& frame, const isobit_mhc_post_args* after) {
  Binding binding = start(frame, "mhc_pre").want("pre");
  if (frame.given().integer("write_mixes", 0) != 0) binding.want("mixes");
  if (after == nullptr) return binding;
  binding.place("residual", after->out).read_inputs();
  return binding.set("residual_stream_stride", after->out_stream_stride);
}

Invoke bind_pre(Frame& frame) { return pre_binding(frame, nullptr).finish(); }
Invoke bind_post(Frame& frame) { return post_binding(frame).finish(); }
Invoke bind_head(Frame& frame) { return start(frame, "mhc_head").finish(); }

Invoke bind_post_pre(Frame& frame) {
  const isobit_mhc_post_args post = bind_mhc_post_args(frame);
  const isobit_mhc_pre_args pre = bind_mhc_pre_args(frame, &post);
  return [post, pre](const Context& context, isobit_stream stream) {
    mhc_post_pre(context, post, pre, stream);
  };
}

Adapter adapter(const char* op, Invoke (*bind)(Frame&)) {
  return {op, bind, [op] { return mhc_conformance_cases(op); }, kDigests,
          [op] { return mhc_workloads(op); }};
}

}  // namespace

isobit_mhc_post_args bind_mhc_post_args(Frame& frame) {
  return post_binding(frame).read_inputs().add_outputs().as<isobit_mhc_post_args>();
}

isobit_mhc_pre_args bind_mhc_pre_args(Frame& frame, const isobit_mhc_post_args* after) {
  return pre_binding(frame, after).read_inputs().add_outputs().as<isobit_mhc_pre_args>();
}

void add_mhc_adapters(std::vector<Adapter>& list) {
  list.push_back(adapter("mhc_pre", bind_pre));
  list.push_back(adapter("mhc_post", bind_post));
  list.push_back(adapter("mhc_post_pre", bind_post_pre));
  list.push_back(adapter("mhc_head", bind_head));
}

}  // namespace isobit::tools
