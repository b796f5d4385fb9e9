// A name's inputs never change.
#include "operators/elementwise/cases.h"

#include "base/error.h"
#include "harness/written_case.h"

namespace isobit::tools {

std::vector<Recipe> elementwise_conformance_cases(const std::string& op) {
  std::vector<Recipe> cases;
  const auto add = [&](const std::string& name, const std::string& words) {
    if (name.starts_with(op + "/")) cases.push_back(written_case(name, words));
  };
  for (const std::string kind : {"silu", "gelu", "gelu_tanh", "relu2", "swiglu_oai"}) {
    const std::string name = "activation/" + kind;
    add(name + "-f32", "x:f32:3x600:2 special kind=" + kind);
    add(name + "-f32-far", "x:f32:1x264:6 up:f32:1x264:3 special kind=" + kind);
    add(name + "-bf16-up", "x:bf16:3x144:1 special up:bf16:3x144:2 padding=8 kind=" + kind);
    add(name + "-f16-odd", "x:f16:2x3x37:1 up:bf16:2x3x37 special padding=2 kind=" + kind);
  }
  add("activation/empty", "x:bf16:0x64 kind=silu");
  add("activation/in-place", "x:f16:3x80 up:f16:3x80 kind=silu padding=16 in_place=1");
  add("activation/interleaved", "x:bf16:3x560:2 kind=swiglu_oai interleaved=1 padding=16");
  add("activation/interleaved-odd", "x:f32:3x55:2 kind=silu interleaved=1 padding=1 dtype=f16");
  add("activation/misaligned", "x:bf16:2x128 up:bf16:2x128 kind=gelu misalign=2");
  add("activation/rounded",
      "x:bf16:3x392 up:bf16:3x392 kind=silu dtype=f32 rounded=standard keep_y=0");
  add("activation/rounded-high", "x:f16:10x272 special:900 kind=gelu interleaved=1 rounded=high");
  add("activation/rounded-odd", "x:bf16:2x131 kind=relu2 rounded=standard");
  add("activation/rounded-long", "x:bf16:1x16520 kind=relu2 rounded=standard keep_y=0");

  add("embedding/empty", "ids:i32:0:0:0 table:f16:4x8");
  add("embedding/no-table", "ids:i32:2:0:0 table:f16:0x8");
  add("embedding/bf16-to-f32", "ids:i64:9:-1:7 table:bf16:7x264 special scale=45.25 dtype=f32");
  add("embedding/f16", "ids:i32:11:-2:6 table:f16:5x13 special");
  add("embedding/f32-far-ids", "ids:i64:4:4294967296:4294967298 table:f32:3x8");
  add("add/f32-and-bf16", "x:f32:3x200 special other:bf16:3x200 special");
  add("add/f16-scaled", "x:f16:3x45 other:f16:3x45 factor=0.22 padding=4 in_place=1");
  add("multiply/bf16", "x:bf16:5x111 special factor=0.3");
  add("multiply/f32-to-f16", "x:f32:2x144 special factor=-20000 dtype=f16 padding=8");
  add("soft_cap/f32", "x:f32:3x700:5 special cap=30");
  add("soft_cap/bf16-to-f32", "x:bf16:2x259:8 cap=50 dtype=f32 padding=3");
  add("soft_cap/f16-small", "x:f16:300:-8 cap=0.7 in_place=1");
  return cases;
}

std::vector<Workload> elementwise_workloads(const std::string& op) {
  std::vector<Workload> workloads;
  for (const int64_t tokens : {1, 16, 4096}) {
    const auto add = [&](const std::string& name, const std::string& words,
                         int uses = Workload::kBench, int64_t bytes = 0) {
      if (!name.starts_with(op + "/")) return;
      workloads.push_back({written_case(concat(name, "-t", tokens), words), uses, bytes});
    };
    const int tuned = Workload::kBench | (tokens == 16 ? 0 : Workload::kTune);
    const std::string gate = concat("x:bf16:", tokens, "x14336");
    const std::string both = concat(gate, " up:bf16:", tokens, "x14336");
    add("activation/silu-up", both + " kind=silu", tuned);
    add("activation/silu-up-rounded", both + " kind=silu dtype=f32 rounded=standard keep_y=0",
        tuned);
    add("activation/gelu_tanh-up", both + " kind=gelu_tanh");
    add("activation/gelu", gate + " kind=gelu", tuned);
    add("activation/silu-up-f16",
        concat("x:f16:", tokens, "x14336 up:f16:", tokens, "x14336 kind=silu"));
    add("activation/swiglu_oai-interleaved",
        concat("x:bf16:", tokens, "x28672 kind=swiglu_oai interleaved=1"));
    add("embedding/bf16-to-f32",
        concat("ids:i32:", tokens, ":0:16383 table:bf16:16384x4096 dtype=f32"), Workload::kBench,
        tokens * 4096 * 6);
    add("add/f32-and-bf16", concat("x:f32:", tokens, "x4096 other:bf16:", tokens, "x4096"));
    add("multiply/bf16", concat("x:bf16:", tokens, "x4096 factor=0.3"));
    if (tokens < 4096) add("soft_cap/f32", concat("x:f32:", tokens, "x256000 cap=30"));
  }
  return workloads;
}

}  // namespace isobit::tools
