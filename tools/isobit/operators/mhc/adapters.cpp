// Where the mHC family's cases differ from its descriptions.
#include "operators/mhc/adapters.h"

#include "harness/binding.h"
#include "harness/few_multiprocessors.h"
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

// With the attribute "packed", fn is packed once and not by each call.
Binding& add_options(Frame& frame, Binding& binding) {
  binding.set_pointer("packed_fn", nullptr).rename("precision", "rounded");
  if (frame.given().has_attribute("rounded")) binding.want("rounded");
  binding.read_inputs();
  if (frame.given().integer("packed", 0) == 0) return binding;
  isobit_mhc_pack_args args{.streams = static_cast<int32_t>(binding.get("streams")),
                            .rows = static_cast<int32_t>(frame.given().tensor("fn").shape[0]),
                            .hidden = binding.get("hidden"),
                            .fn = frame.input<float>("fn")};
  args.packed_bytes = mhc_packed_bytes(args.rows, args.streams, args.hidden);
  args.packed = frame.storage("packed_fn", args.packed_bytes);
  mhc_pack(frame.context(), args, frame.machine().stream());
  frame.machine().synchronize();
  return binding.set_pointer("packed_fn", args.packed).set("packed_fn_ready", 1);
}

Binding pre_binding(Frame& frame, const isobit_mhc_post_args* after) {
  Binding binding = start(frame, "mhc_pre").want("pre");
  if (frame.given().integer("write_mixes", 0) != 0) binding.want("mixes");
  if (after == nullptr) return add_options(frame, binding);
  return add_options(frame, binding.place("residual", after->out))
      .set("residual_stream_stride", after->out_stream_stride);
}

Invoke bind_pre(Frame& frame) { return pre_binding(frame, nullptr).finish(); }
Invoke bind_post(Frame& frame) { return post_binding(frame).finish(); }

Invoke bind_head(Frame& frame) {
  Binding binding = start(frame, "mhc_head");
  return add_options(frame, binding).finish();
}

Invoke bind_pack(Frame& frame) {
  return Binding(frame, "mhc_pack").set("streams", frame.given().integer("streams")).finish();
}

Invoke bind_post_pre(Frame& frame) {
  const isobit_mhc_post_args post = bind_mhc_post_args(frame);
  const isobit_mhc_pre_args pre = bind_mhc_pre_args(frame, &post);
  return [post, pre](const Context& context, isobit_stream stream) {
    mhc_post_pre(context, post, pre, stream);
  };
}

template <Invoke (*kBind)(Frame&)>
Invoke bind_on_few(Frame& frame) {
  return on_few_multiprocessors(frame.given(), kBind(frame));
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
  list.push_back(adapter("mhc_pre", bind_on_few<bind_pre>));
  list.push_back(adapter("mhc_post", bind_post));
  list.push_back(adapter("mhc_post_pre", bind_on_few<bind_post_pre>));
  list.push_back(adapter("mhc_head", bind_on_few<bind_head>));
  list.push_back({"mhc_pack", bind_pack, mhc_pack_cases, kDigests, mhc_pack_workloads});
}

}  // namespace isobit::tools
