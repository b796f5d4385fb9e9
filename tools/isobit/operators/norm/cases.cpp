// A name's inputs never change.
#include "operators/norm/cases.h"

#include "base/error.h"
#include "harness/written_case.h"

namespace isobit::tools {

std::vector<Recipe> norm_conformance_cases(const std::string& op) {
  struct Spec {
    const char* name;
    const char* words;
    const char* bias = "";
  };
  const std::vector<Spec> specs{
      {"empty", "x:bf16:0x64 weight:bf16:64 eps=1e-6"},
      // Whole runs, which the tuned kernels take.
      {"bf16-h4096", "x:bf16:1x4096 weight:bf16:4096 eps=1e-5", "bias:bf16:4096"},
      {"f16-h4360-offset", "x:f16:1x4360:3 weight:f16:4360 eps=1e-6 weight_offset=1"},
      {"f32-h576-large-mean", "x:f32:5x576:0:30000 weight:f32:576 eps=1e-5", "bias:f16:576"},
      {"bf16-heads-padded", "x:bf16:11x448 weight:f32:128 eps=1e-6 heads=3 padding=64"},
      {"f16-residual-in-place",
       "x:f16:3x264 residual:f16:3x264 weight:f16:256 eps=1e-5 padding=8 in_place=1",
       "bias:f32:256"},
      {"bf16-special", "x:bf16:21x40 special:150 residual:bf16:21x40 weight:bf16:40 special eps=0"},
      {"bf16-tiny", "x:bf16:2x136:-70 eps=0 dtype=f32"},
      {"f32-stream-rounded",
       "x:bf16:3x1160 residual:f32:3x1160:2 weight:bf16:1160 eps=1e-5 sum_dtype=f32 dtype=f32 "
       "rounded=standard keep_y=0",
       "bias:bf16:1160"},
      {"f16-rounded-high", "x:f16:10x200 special:700 weight:f16:200 eps=1e-5 rounded=high",
       "bias:f16:200"},
      {"bf16-residual", "x:bf16:5x1032 residual:bf16:5x1032 weight:bf16:1032 eps=1e-5",
       "bias:bf16:1032"},
      {"f32-residual-rounded",
       "x:f32:3x648 special:900 residual:f32:3x648 weight:f16:648 eps=1e-5 rounded=standard "
       "keep_y=0"},
      {"f32-heads-h8", "x:f32:2x320 weight:f32:8 eps=1e-5 heads=40"},
      // The rest.
      {"f32-h1", "x:f32:3x1 weight:f32:1 eps=1e-5", "bias:f32:1"},
      {"f32-heads-h13",
       "x:f32:4x41 residual:bf16:4x41 weight:f16:13 eps=1e-5 heads=3 padding=2 sum_dtype=f16"},
      {"bf16-h333-rounded", "x:bf16:2x333 weight:bf16:333 eps=1e-5 rounded=standard",
       "bias:f32:333"},
      {"f16-misaligned", "x:f16:2x128 weight:f16:128 eps=1e-5 misalign=2"},
      {"bf16-h16650", "x:bf16:1x16650 weight:bf16:16650 eps=1e-5"},
  };
  std::vector<Recipe> cases;
  for (const Spec& spec : specs) {
    const bool has_bias = op == "layer_norm" && *spec.bias != 0;
    cases.push_back(written_case(concat(op, "/", spec.name),
                                 has_bias ? concat(spec.words, " ", spec.bias) : spec.words));
  }
  return cases;
}

std::vector<Workload> norm_workloads(const std::string& op) {
  std::vector<Workload> workloads;
  const auto add = [&](int64_t tokens, int64_t heads, int64_t width, const std::string& suffix,
                       const std::string& more, int uses) {
    const std::string words = concat("x:bf16:", tokens, "x", heads * width, " weight:bf16:", width,
                                     " eps=1e-5 heads=", heads,
                                     op == "layer_norm" ? concat(" bias:bf16:", width) : "", more);
    const std::string name = concat(op, "/bf16-t", tokens, "-h", width, suffix);
    workloads.push_back({written_case(name, words), uses});
  };
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  for (const int64_t tokens : {1, 16, 4096}) {
    const int uses = tokens == 16 ? Workload::kBench : kBoth;
    add(tokens, 1, 4096, "", "", uses);
    add(tokens, 1, 8192, "", "", uses);
    add(tokens, 32, 128, "-heads32", "", uses);
    if (op == "layer_norm") continue;
    add(tokens, 1, 4096, "-residual", concat(" residual:bf16:", tokens, "x4096"), uses);
    add(tokens, 1, 4096, "-rounded", " rounded=standard keep_y=0", uses);
    workloads.push_back(
        {written_case(concat(op, "/f32-t", tokens, "-h4096-residual-rounded"),
                      concat("x:f32:", tokens, "x4096 residual:f32:", tokens,
                             "x4096 weight:bf16:4096 eps=1e-5 rounded=standard keep_y=0")),
         uses});
    add(tokens, 1, 4096, "-f32-stream-rounded",
        concat(" residual:f32:", tokens, "x4096 sum_dtype=f32 dtype=f32 rounded=standard keep_y=0"),
        uses);
  }
  return workloads;
}

}  // namespace isobit::tools
