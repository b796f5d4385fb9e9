// `rope` in the command, with its conformance cases and workloads. A name's inputs never change.
//
// With the attribute `heads`, x has further heads that are left alone, as a fused product does.
// With `in_place`, y is written over x.
#include "base/arguments.h"
#include "harness/binding.h"
#include "harness/row_case.h"
#include "harness/written_case.h"
#include "isobit/rope.hpp"

namespace isobit::tools {
namespace {

const std::vector<Digest> kDigests{
#include "operators/rope/digests.inc"
};

Invoke bind_rope(Frame& frame) {
  const Case& given = frame.given();
  const Tensor& x = given.tensor("x");
  const isobit_dtype dtype = given.float_type_of("x");
  given.expect("x", x.type, {-1, -1, -1});
  given.expect("positions", given.tensor("positions").type, {x.shape[0]});
  given.expect("inv_freq", "F32", {-1});
  const Field& layout = *description_of("rope").checker().schema()["layout"].field;
  isobit_rope_args args{.tokens = x.shape[0],
                        .heads = given.integer("heads", x.shape[1]),
                        .width = x.shape[2],
                        .pairs = given.tensor("inv_freq").shape[0],
                        .layout = static_cast<int32_t>(attribute_value(given, "layout", layout)),
                        .gain = given.real("gain", 1),
                        .dtype = dtype,
                        .positions_dtype = index_type_of(given, "positions"),
                        .x_token_stride = require_product(x.shape[1], x.shape[2], "a token of x"),
                        .positions = frame.input("positions"),
                        .inv_freq = frame.input<float>("inv_freq")};
  require_within(args.heads, 0, x.shape[1], "attribute 'heads'");
  if (given.integer("in_place", 0) != 0) {
    args.x = args.y = frame.in_out("y", x);
    args.y_token_stride = args.x_token_stride;
  } else {
    args.x = frame.input("x");
    args.y = frame.output("y", x.type, {args.tokens, args.heads, args.width});
  }
  return invoking(rope, args);
}

std::vector<Recipe> conformance_cases() {
  std::vector<Recipe> cases;
  for (const std::string layout : {"half", "interleaved"}) {
    const auto add = [&](const char* name, const std::string& words) {
      cases.push_back(
          written_case(concat("rope/", layout, "-", name), words + " layout=" + layout));
    };
    add("empty", "x:bf16:0x2x64 positions:i32:0:0:0 inv_freq:f32:32");
    // Whole runs, which the tuned kernel takes.
    add("bf16-d128", "x:bf16:2x19x128 positions:i32:2:0:131071 inv_freq:f32:64:-2");
    add("f32-partial",
        "x:f32:23x2x88 special positions:i32:23:-9:16777216 inv_freq:f32:24:-1 gain=1.3466");
    add("f16-slice-in-place",
        "x:f16:3x5x80 special positions:i64:3:0:4096 inv_freq:f32:16:-4 heads=3 in_place=1");
    add("f32-huge-angles",
        "x:f32:4x1x256 positions:i32:4:-2147483648:2147483647 inv_freq:f32:128:50 special");
    add("f32-far-positions",
        "x:f32:9x1x16 positions:i64:9:2147483640:2147483655 inv_freq:f32:8:-3");
    add("bf16-d2048", "x:bf16:1x2x2048 positions:i32:1:1:99 inv_freq:f32:1024");
    // The rest.
    add("bf16-odd", "x:bf16:5x4x45 special positions:i32:5:0:999 inv_freq:f32:11 heads=3 gain=0.7");
    add("f32-no-pairs", "x:f32:2x2x7 special:5 positions:i32:2:0:9 inv_freq:f32:0");
    add("f16-misaligned", "x:f16:3x2x32 positions:i32:3:0:999 inv_freq:f32:16 misalign=4");
  }
  return cases;
}

// Llama-3-8B's queries and keys together, and each alone.
std::vector<Workload> workloads() {
  std::vector<Workload> list;
  for (const int64_t heads : {40, 32, 8}) {
    for (const int64_t tokens : {1, 16, 4096}) {
      list.push_back({written_case(concat("rope/bf16-t", tokens, "-heads", heads),
                                   concat("x:bf16:", tokens, "x", heads, "x128 positions:i32:",
                                          tokens, ":0:8191 inv_freq:f32:64:-2 layout=half")),
                      Workload::kBench | (tokens == 16 ? 0 : Workload::kTune)});
    }
  }
  return list;
}

}  // namespace

void add_rope_adapters(std::vector<Adapter>& list) {
  list.push_back({"rope", bind_rope, conformance_cases, kDigests, workloads});
}

}  // namespace isobit::tools
