// The conformance cases and workloads of the mHC operators. A name's inputs never change.
#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "numerics/formats.h"
#include "operators/mhc/adapters.h"

namespace isobit::tools {
namespace {

using enum MhcValues;

bool has_post(const MhcSpec& spec) { return spec.op.starts_with("mhc_post"); }
bool has_gates(const MhcSpec& spec) { return spec.op.ends_with("_pre"); }

// Multiplies one column of a tensor, seen as rows of `pitch` elements.
void scale_column(Tensor& tensor, int64_t pitch, int64_t column, float factor) {
  numerics::with_float_format(dtype_of(tensor.type), [&]<class Format>(Format) {
    const auto elements = tensor.as<typename Format::Bits>();
    for (int64_t i = column; i < std::ssize(elements); i += pitch) {
      elements[i] = Format::round(Format::widen(elements[i]) * factor);
    }
  });
}

// Made token by token. Drawing is slow, so a long batch repeats its first tokens.
Tensor activations(Generator& generator, const MhcSpec& spec, const Shape& shape) {
  constexpr int64_t kMostDrawn = 509;
  const int64_t spread = spec.type == "BF16" ? 30 : 10;
  Tensor tensor = Tensor::make(spec.type, shape);
  const int64_t bytes = std::ssize(tensor.bytes) / std::max<int64_t>(spec.tokens, 1);
  for (int64_t token = 0; token < spec.tokens; ++token) {
    const auto target = tensor.bytes.begin() + token * bytes;
    if (token >= kMostDrawn) {
      std::copy_n(target - kMostDrawn * bytes, bytes, target);
      continue;
    }
    int64_t exponent = spec.values == kTiny ? -37 : 0;
    if (spec.values == kRowScaled) exponent = generator.between(-spread, spread);
    Tensor row = generator.normal(spec.type, {bytes / 2}, static_cast<int>(exponent));
    if (spec.values == kSpecial && token % 3 == 1) generator.add_special_values(row, bytes / 8 + 1);
    std::ranges::copy(row.bytes, target);
  }
  return tensor;
}

void add_post_inputs(Generator& generator, const MhcSpec& spec, Case& made) {
  made.tensors["x"] = activations(generator, spec, {spec.tokens, spec.hidden + spec.padding});
  made.tensors["post"] = generator.normal("F32", {spec.tokens, spec.streams});
  made.tensors["comb"] = generator.normal("F32", {spec.tokens, spec.streams, spec.streams}, -1);
  if (spec.in_place) made.attributes["in_place"] = "1";
}

void add_collapse_inputs(Generator& generator, const MhcSpec& spec, Case& made) {
  const int64_t n = spec.streams;
  const int64_t rows = has_gates(spec) ? n * (2 + n) : n;
  const auto width_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(n * spec.hidden)));
  made.tensors["fn"] = generator.normal("F32", {rows, n * spec.hidden}, -width_bits / 2);
  made.tensors["scale"] =
      generator.normal("F32", {has_gates(spec) ? 3 : 1}, spec.values == kSaturated ? 7 : 0);
  made.tensors["base"] = generator.normal("F32", {rows});
  made.attributes["rms_eps"] = spec.values == kTiny ? "1e-20" : "1e-6";
  made.attributes["hc_eps"] = "1e-6";
  if (!spec.norm_type.empty()) {
    made.tensors["norm_weight"] = generator.normal(spec.norm_type, {spec.hidden});
    made.attributes["norm_eps"] = spec.values == kTiny ? "1e-20" : "1e-5";
  }
  if (spec.grid) made.attributes["projection"] = "grid";
  if (spec.on_one_multiprocessor) made.attributes["multiprocessors"] = "1";
  if (spec.packed) made.attributes["packed"] = "1";
  if (!spec.rounded.empty()) made.attributes["rounded"] = spec.rounded;
  if (!has_gates(spec)) return;
  if (spec.shifted) made.tensors["pre_in"] = generator.normal("F32", {spec.tokens, n});
  made.attributes["post_mult"] = "1.75";
  made.attributes["sinkhorn_iters"] = concat(spec.sinkhorn_iters);
  made.attributes["write_mixes"] = "1";
}

void add_massive_channels(Generator& generator, const MhcSpec& spec, Case& made) {
  for (int64_t channel = 0; channel < 4; ++channel) {
    const int64_t column = channel * (spec.hidden / 4) + generator.between(0, spec.hidden / 4 - 1);
    scale_column(made.tensors["residual"], spec.hidden + spec.padding, column, 3000);
    if (made.has_tensor("fn")) {
      scale_column(made.tensors["fn"], spec.hidden, column, channel % 2 == 0 ? 0 : 0x1p-14F);
    }
  }
}

std::string name_of(const MhcSpec& spec) {
  constexpr std::array kValueNames{"",         "-row-scaled", "-tiny",
                                   "-massive", "-saturated",  "-special"};
  std::string name =
      concat(spec.op, "/", lower_case(spec.type), "-t", spec.tokens, "-n", spec.streams, "-h",
             spec.hidden, kValueNames[static_cast<int>(spec.values)]);
  if (spec.op != "mhc_post" && !spec.norm_type.empty())
    name += "-norm-" + lower_case(spec.norm_type);
  if (has_gates(spec) && spec.shifted) name += "-shifted";
  if (has_gates(spec) && spec.sinkhorn_iters != 20) name += concat("-iters", spec.sinkhorn_iters);
  if (has_post(spec) && spec.in_place) name += "-in-place";
  if (spec.padding != 0) name += concat("-padded", spec.padding);
  if (spec.misalign != 0) name += concat("-misaligned", spec.misalign);
  if (spec.grid) name += spec.packed ? "-grid-packed" : "-grid";
  if (!spec.rounded.empty()) name += "-rounded-" + spec.rounded;
  return name;
}

// Without what the API does not require, as an engine would call it.
Workload workload(const MhcSpec& spec, int uses) {
  const int64_t n = spec.streams;
  const int64_t rows_moved = (has_post(spec) ? 2 * n + 1 : n) + (spec.op == "mhc_post" ? 0 : 1);
  return {{name_of(spec),
           [=](Generator& generator) {
             Case made = make_mhc_case(generator, spec);
             made.attributes.erase("write_mixes");
             return made;
           }},
          uses,
          2 * spec.tokens * rows_moved * spec.hidden};
}

Recipe pack_case(int64_t streams, int64_t rows, int64_t hidden, bool special) {
  return {concat("mhc_pack/n", streams, "-r", rows, "-h", hidden, special ? "-special" : ""),
          [=](Generator& generator) {
            Case made{{{"streams", concat(streams)}},
                      {{"fn", generator.normal("F32", {rows, streams * hidden})}}};
            if (special) generator.add_special_values(made.tensors["fn"], streams * hidden);
            return made;
          }};
}

}  // namespace

Case make_mhc_case(Generator& generator, const MhcSpec& spec) {
  Case made{{{"op", spec.op}}};
  made.tensors["residual"] =
      activations(generator, spec, {spec.tokens, spec.streams, spec.hidden + spec.padding});
  if (has_post(spec)) add_post_inputs(generator, spec, made);
  if (spec.op != "mhc_post") add_collapse_inputs(generator, spec, made);
  if (spec.values == kMassive) add_massive_channels(generator, spec, made);
  if (spec.padding != 0) made.attributes["hidden"] = concat(spec.hidden);
  if (spec.misalign != 0) made.attributes["misalign"] = concat(spec.misalign);
  return made;
}

std::vector<Recipe> mhc_conformance_cases(const std::string& op) {
  const std::vector<MhcSpec> specs{
      // Four streams and whole steps, which the tuned kernels take.
      {.tokens = 0, .hidden = 64},
      {.tokens = 5, .hidden = 256},
      {.tokens = 1, .hidden = 4416, .values = kMassive, .norm_type = "BF16"},
      {.tokens = 37, .hidden = 64, .values = kRowScaled, .sinkhorn_iters = 3},
      {.tokens = 3, .hidden = 192, .values = kTiny, .norm_type = "F32"},
      {.tokens = 6, .hidden = 64, .values = kSaturated},
      {.tokens = 9, .hidden = 128, .values = kSpecial, .shifted = true, .sinkhorn_iters = 2},
      {.tokens = 9, .hidden = 64, .type = "F16", .values = kSpecial, .sinkhorn_iters = 1},
      {.tokens = 3,
       .hidden = 576,
       .type = "F16",
       .norm_type = "F16",
       .shifted = true,
       .padding = 8,
       .in_place = true},
      {.tokens = 3, .hidden = 128, .in_place = true, .sinkhorn_iters = 2},
      // Long enough for the simulator's few multiprocessors to loop over tiles.
      {.tokens = 101, .hidden = 320, .norm_type = "BF16", .sinkhorn_iters = 1},
      // The rest.
      {.tokens = 2, .hidden = 200, .norm_type = "F16"},
      {.tokens = 2, .hidden = 64, .norm_type = "F32", .shifted = true, .misalign = 1},
      {.tokens = 2, .streams = 1, .hidden = 1, .type = "F16"},
      {.tokens = 1, .streams = 1, .hidden = 16411, .norm_type = "BF16", .sinkhorn_iters = 1},
      {.tokens = 4, .streams = 2, .hidden = 136, .values = kSpecial, .sinkhorn_iters = 2},
      {.tokens = 3,
       .streams = 3,
       .hidden = 333,
       .padding = 3,
       .in_place = true,
       .sinkhorn_iters = 4},
      {.tokens = 1,
       .streams = 8,
       .hidden = 67,
       .type = "F16",
       .shifted = true,
       .sinkhorn_iters = 5},
      {.tokens = 3, .hidden = 320, .norm_type = "BF16", .sinkhorn_iters = 1, .rounded = "standard"},
      // On the grid. The first has more slices than bins, and more blocks than a cluster must hold.
      {.tokens = 1,
       .hidden = 4416,
       .values = kMassive,
       .norm_type = "BF16",
       .sinkhorn_iters = 2,
       .grid = true,
       .packed = true},
      // Long enough for a cluster to fill its stages again, and to find the gates of whole tiles.
      {.tokens = 67,
       .hidden = 576,
       .values = kRowScaled,
       .norm_type = "F32",
       .sinkhorn_iters = 2,
       .grid = true,
       .packed = true,
       .rounded = "standard",
       .on_one_multiprocessor = true},
      {.tokens = 9,
       .hidden = 128,
       .values = kSpecial,
       .shifted = true,
       .sinkhorn_iters = 2,
       .grid = true},
      {.tokens = 3,
       .hidden = 320,
       .type = "F16",
       .padding = 8,
       .in_place = true,
       .sinkhorn_iters = 2,
       .grid = true,
       .rounded = "high"},
      // A cluster takes only rows that need two blocks.
      {.tokens = 2,
       .hidden = 576,
       .type = "F16",
       .shifted = true,
       .sinkhorn_iters = 1,
       .grid = true},
      // Enough slices for a cluster to take a whole tile by itself, and then a part of one.
      {.tokens = 11,
       .hidden = 1856,
       .values = kSpecial,
       .norm_type = "BF16",
       .padding = 8,
       .in_place = true,
       .sinkhorn_iters = 2,
       .grid = true,
       .packed = true},
      {.tokens = 2,
       .streams = 3,
       .hidden = 333,
       .values = kTiny,
       .misalign = 1,
       .sinkhorn_iters = 1,
       .grid = true},
      {.tokens = 2,
       .streams = 8,
       .hidden = 67,
       .type = "F16",
       .values = kSpecial,
       .sinkhorn_iters = 1,
       .grid = true,
       .rounded = "standard"},
  };
  std::vector<Recipe> cases;
  for (MhcSpec spec : specs) {
    if (op == "mhc_post" && (spec.grid || !spec.rounded.empty())) continue;
    spec.op = op;
    cases.push_back(
        {name_of(spec), [=](Generator& generator) { return make_mhc_case(generator, spec); }});
  }
  return cases;
}

std::vector<Workload> mhc_workloads(const std::string& op) {
  std::vector<Workload> workloads;
  const bool is_pre = has_gates({op});
  for (const int64_t tokens : {1, 16, 64, 128, 256, 1024, 4096, 16384}) {
    const bool tunes = is_pre || tokens == 16 || tokens == 1024;
    const bool is_quick = op == "mhc_pre" && (tokens == 1 || tokens == 1024);
    workloads.push_back(workload({op, tokens}, Workload::kBench | (tunes ? Workload::kTune : 0) |
                                                   (is_quick ? Workload::kQuickTable : 0)));
  }
  for (const int64_t tokens : {1, 16, 64, 128, 256, 768, 1024, 4096, 16384}) {
    if (op == "mhc_post") break;
    const bool tunes = is_pre || tokens == 16 || (tokens >= 256 && tokens <= 1024);
    workloads.push_back(workload({.op = op, .tokens = tokens, .grid = true, .packed = true},
                                 Workload::kBench | (tunes ? Workload::kTune : 0)));
  }
  for (const int64_t tokens : {1, 64, 4096}) {
    workloads.push_back(workload({.op = op, .tokens = tokens, .hidden = 7168}, Workload::kBench));
    if (!is_pre) continue;
    workloads.push_back(workload({.op = op, .tokens = tokens, .shifted = true}, Workload::kBench));
    workloads.push_back(
        workload({.op = op, .tokens = tokens, .norm_type = "BF16"}, Workload::kBench));
  }
  return workloads;
}

std::vector<Recipe> mhc_pack_cases() {
  return {pack_case(4, 24, 96, false), pack_case(4, 4, 40, true), pack_case(1, 3, 1, false),
          pack_case(8, 80, 33, false), pack_case(3, 15, 70, true)};
}

std::vector<Workload> mhc_pack_workloads() { return {{pack_case(4, 24, 4096, false)}}; }

}  // namespace isobit::tools
