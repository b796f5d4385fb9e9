// A name's inputs never change.
#include "operators/tensor/cases.h"

#include <utility>

#include "base/error.h"
#include "harness/written_case.h"

namespace isobit::tools {
namespace {

// Each id that has come before is raised until it is new.
template <class Id>
void make_distinct(std::span<Id> ids) {
  std::map<Id, bool> is_taken;
  for (Id& id : ids) {
    while (std::exchange(is_taken[id], true)) ++id;
  }
}

Recipe tensor_case(const std::string& name, const std::string& words) {
  Recipe written = written_case(name, words);
  if (!name.starts_with("scatter_rows/")) return written;
  return {name, [written](Generator& generator) {
            Case made = written.build(generator);
            Tensor& ids = made.tensors.at("ids");
            if (ids.type == "I32") make_distinct(ids.as<int32_t>());
            if (ids.type == "I64") make_distinct(ids.as<int64_t>());
            return made;
          }};
}

}  // namespace

std::vector<Recipe> tensor_conformance_cases(const std::string& op) {
  std::vector<Recipe> cases;
  const auto add = [&](const std::string& name, const std::string& words) {
    if (name.starts_with(op + "/")) cases.push_back(tensor_case(name, words));
  };
  add("copy/empty", "x:f32:2x0x8");
  add("copy/f32-heads", "x:f32:3x4x32 special:9 x_shape=4x3x32 x_strides=32x128x1");
  add("copy/f32-to-f16", "x:f32:2x136:8 special:9 dtype=f16");
  add("copy/f16-to-bf16", "x:f16:3x40 special:9 y:bf16:160 y_shape=3x40 y_strides=48x1 y_offset=8");
  add("copy/f32-to-bf16-odd", "x:f32:3x91 special:9 dtype=bf16");
  add("copy/bf16-to-f32-transposed", "x:bf16:19x7 special:9 x_shape=7x19 x_strides=1x7 dtype=f32");
  add("copy/f16-scattered",
      "x:f16:2x3x4x5 special:5 y:f16:330 y_shape=2x3x4x5 y_strides=2x110x5x21");
  add("copy/i32", "x:i32:5x9:-2147483648:2147483647 x_shape=9x5 x_strides=1x9");

  add("gather_rows/empty", "table:f32:4x8 ids:i32:0");
  add("gather_rows/no-table", "table:f16:0x8 ids:i32:2");
  add("gather_rows/f16-to-f32", "table:f16:7x72 special:9 ids:i32:9:-1:7 dtype=f32");
  add("gather_rows/bf16-repeated-ids", "table:bf16:2x4x5x16 special:9 ids:i64:1x2x6:-1:5");
  add("gather_rows/f32-router",
      "table:f32:5x12x1 special:9 ids:i32:5x12:-1:12 ids_shape=5x3 ids_strides=12x1");
  add("gather_rows/i32-odd", "table:i32:2x4x13:-2147483648:2147483647 ids:i32:2x7:-1:4");
  add("gather_rows/far-ids", "table:f32:3x8 ids:i64:4:4294967296:4294967298");

  add("scatter_rows/empty", "table:f16:4x8 x:f32:0x8 ids:i64:0");
  add("scatter_rows/f32-to-f16-cache", "table:f16:12x64 x:f32:9x64:6 special:9 ids:i64:9:-2:12");
  add("scatter_rows/f32-repeated-ids", "table:f32:2x4x9x8 x:f32:2x4x3x8 special:9 ids:i32:2x3:0:8");
  add("scatter_rows/f32-to-bf16-single", "table:bf16:90x1 x:f32:50x1 special:9 ids:i64:50:-3:90");
  add("scatter_rows/f16-odd", "table:f16:6x11 x:f16:4x11 special:5 ids:i32:4:-1:6");
  add("scatter_rows/far-ids", "table:f32:3x8 x:f32:3x8 ids:i64:3:4294967296:4294967298");

  for (const std::string kind : {"add", "subtract", "multiply", "divide"}) {
    const std::string name = "arithmetic/" + kind;
    add(name + "-f32", "x:f32:3x104 special:9 other:f32:104 special:9 kind=" + kind);
    add(name + "-odd", "x:f32:2x3x37:-70 special:9 other:bf16:3x37:60 special:9 kind=" + kind);
  }
  add("arithmetic/empty", "x:f32:0x8 other:f32:8 kind=add");
  add("arithmetic/one-for-a-row",
      "x:f32:3x2x24 other:f16:3x2x1 special:3 kind=multiply in_place=x");
  add("arithmetic/over-other", "x:bf16:3x16 other:f16:3x16 kind=divide in_place=other");
  add("arithmetic/periods", "x:f16:4x4x4x16 other:f32:2x2x2x8 kind=subtract dtype=bf16");
  add("arithmetic/periods-odd", "x:f32:4x6x4x6 other:f32:2x3x2x3 kind=divide dtype=f16");

  add("clamp/f32", "x:f32:3x72 special:9 low=-0.5 high=0");
  add("clamp/bf16-in-place", "x:bf16:4x23 special:9 low=0 high=0.7 padding=2 in_place=1");

  add("softmax/empty", "x:f32:3x0");
  add("softmax/f32-w8", "x:f32:21x8:2 special:30");
  add("softmax/f32-in-place", "x:f32:5x131:4 scale=-1.7 padding=3 in_place=1");
  add("softmax/bf16-w512", "x:bf16:2x512:3 scale=0.3 dtype=f32");
  add("softmax/f16-long", "x:f16:1x1101:2 in_place=1");

  add("sum_rows/no-columns", "x:f32:3x0");
  add("sum_rows/f32-w8", "x:f32:21x8 special:30");
  add("sum_rows/bf16", "x:bf16:3x133:9 padding=4 dtype=f16");
  add("sum_rows/f16-long", "x:f16:2x1101 dtype=f32");

  add("argsort/empty", "x:f32:0x8");
  add("argsort/f32-w8", "x:f32:7x8 special:2 descending=1");
  add("argsort/f16", "x:f16:2x64 special:5");
  add("argsort/bf16-ties", "x:bf16:2x153:0:16 special:9 ids:i32:2x153 padding=4 descending=1");
  return cases;
}

// Llama-3-8B's shapes, and Qwen3-MoE's router.
std::vector<Workload> tensor_workloads(const std::string& op) {
  std::vector<Workload> workloads;
  for (const int64_t tokens : {1, 16, 4096}) {
    const auto add = [&](const std::string& name, const std::string& words, int64_t bytes = 0) {
      if (!name.starts_with(op + "/")) return;
      workloads.push_back(
          {tensor_case(concat(name, "-t", tokens), words), Workload::kBench, bytes});
    };
    const std::string x = concat("x:f32:", tokens, "x4096");
    const std::string ids = concat(" ids:i64:", tokens, ":0:4095");
    const std::string logits = concat("x:f32:", tokens, "x128");
    add("copy/f32-to-f16", x + " dtype=f16");
    add("copy/f32-heads", concat(x, " x_shape=32x", tokens, "x128 x_strides=128x4096x1"));
    add("copy/f32-transposed", concat(x, " x_shape=4096x", tokens, " x_strides=1x4096"));
    add("gather_rows/f32", "table:f32:4096x4096" + ids, tokens * 4096 * 8);
    add("scatter_rows/f32-to-f16", concat("table:f16:8192x1024 x:f32:", tokens, "x1024", ids),
        tokens * 1024 * 6);
    add("arithmetic/add", concat(x, " other:f32:", tokens, "x4096 kind=add"));
    add("arithmetic/multiply-by-a-row", x + " other:f32:4096 kind=multiply");
    add("clamp/f32", x + " low=-1 high=1");
    add("softmax/w128", logits);
    add("sum_rows/w8", concat("x:f32:", tokens, "x8"));
    add("argsort/w128", logits + " descending=1");
  }
  return workloads;
}

}  // namespace isobit::tools
