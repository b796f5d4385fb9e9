// The built-in tables, against a description of each GPU that can load them.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "operators/matmul/adapters.h"
#include "runtime/context.h"
#include "runtime/operators.h"
#include "runtime/tuning/targets.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

struct Gpu {
  std::string_view architecture;
  int shared_kib;  // For one block. NVIDIA's keep 1 KiB of what cuda_occupancy.h lists.
};

constexpr auto kGpus = std::to_array<Gpu>({{"sm_80", 163},
                                           {"sm_86", 99},
                                           {"sm_87", 163},
                                           {"sm_89", 99},
                                           {"sm_90", 227},
                                           {"sm_100", 227},
                                           {"sm_103", 227},
                                           {"sm_110", 227},
                                           {"sm_120", 99},
                                           {"sm_121", 99},
                                           {"gfx90a", 64},
                                           {"gfx942", 64},
                                           {"gfx950", 160},
                                           {"gfx1100", 64},
                                           {"gfx1101", 64},
                                           {"gfx1102", 64},
                                           {"gfx1151", 64},
                                           {"gfx1200", 64},
                                           {"gfx1201", 64}});

// Any NVIDIA architecture may be a build's oldest, whose PTX serves every later GPU.
bool can_load(const Gpu& gpu, std::string_view code) {
  const auto number = [](std::string_view name) { return std::stoi(std::string(name.substr(3))); };
  if (!code.starts_with("sm_") || !gpu.architecture.starts_with("sm_")) {
    return code == gpu.architecture;
  }
  return number(code) <= number(gpu.architecture);
}

Device running(std::string_view code, int shared_kib, isobit_backend backend = ISOBIT_BACKEND_GPU) {
  return {.backend = backend,
          .architecture = std::string(code),
          .wave_size = 32,
          .multiprocessors = 5,
          .shared_limit = shared_kib << 10};
}

// Calls body(op, variant, shape class) for each choice.
template <class Body>
void for_each_choice(const Device& device, const Body& body) {
  const tuning::Tuning chosen(device);
  for (int op = 0; op < std::ssize(operators()); ++op) {
    const OperatorInfo& info = operators()[op];
    for (int c = 0; c < std::ssize(info.shape_classes); ++c) {
      SCOPED_TRACE(concat(device.architecture, " ", info.name, " ", info.shape_classes[c]));
      body(info, chosen.variant(op, c), info.shape_classes[c]);
    }
  }
}

TEST(BuiltInTables, HaveOneKnownVariantForEveryShapeClass) {
  for (const OperatorInfo& op : operators()) {
    EXPECT_EQ(op.variants[kGeneric].name, "generic");
    if (op.variants.size() == 1 && op.rows.empty()) continue;
    for (const tuning::Target& target : tuning::kTargets) {
      SCOPED_TRACE(concat(op.name, " on ", target.architecture));
      std::multiset<std::string_view> classes;
      for (const tuning::Row& row : op.rows) {
        if (row.serves(target.table)) classes.insert(row.shape_class);
        EXPECT_GE(op.find_variant(row.variant), 0) << row.variant;
      }
      EXPECT_EQ(classes, std::multiset(op.shape_classes.begin(), op.shape_classes.end()));
    }
  }
}

TEST(BuiltInTables, GiveEveryGpuThatLoadsThemKernelsThatFitAndAreCompiled) {
  for (const tuning::Target& target : tuning::kTargets) {
    EXPECT_EQ(std::ranges::count(kGpus, target.architecture, &Gpu::architecture), 1);
    for (const Gpu& gpu : kGpus) {
      if (!can_load(gpu, target.architecture)) continue;
      const auto check = [&](const OperatorInfo& op, int variant, std::string_view shape_class) {
        EXPECT_LE(op.variants[variant].shared_bytes, gpu.shared_kib << 10) << gpu.architecture;
        EXPECT_TRUE(tuning::includes(target, op.rows, op.variants, variant)) << gpu.architecture;
        if (gpu.architecture != target.architecture || op.rows.empty()) return;
        EXPECT_EQ(op.variants[variant].name, choice(op.rows, target.table, shape_class));
      };
      for_each_choice(running(target.architecture, gpu.shared_kib), check);
    }
  }
}

TEST(BuiltInTables, GiveSm86TheRowsOfSm89WhereThoseOfSm80DoNotFit) {
  const Device a10 = running("sm_80", 99);
  for_each_choice(a10, [](const OperatorInfo& op, int variant, std::string_view shape_class) {
    if (op.rows.empty()) return;
    const int own = op.find_variant(choice(op.rows, "sm_80", shape_class));
    const bool fits = op.variants.at(own).shared_bytes <= 99 << 10;
    EXPECT_EQ(op.variants[variant].name, choice(op.rows, fits ? "sm_80" : "sm_89", shape_class));
  });
  EXPECT_TRUE(contains(tuning::Tuning(a10).origin(), "rows replaced to fit 99 KiB"));
  EXPECT_FALSE(contains(tuning::Tuning(running("sm_80", 163)).origin(), "replaced"));
}

TEST(BuiltInTables, LetSm86LaunchADecodeStep) {
  const Device a10 = running("sm_80", 99, ISOBIT_BACKEND_SIM32);
  tools::Generator random("step");
  const tools::Case step =
      tools::make_matmul_case(random, {.rows = 1, .outputs = 16, .inputs = 64});
  const auto run_with_choices_for = [&](const Device& device) {
    auto context = std::make_unique<isobit_context>(*Context({.backend = a10.backend}).get());
    context->device = a10;
    context->tuning = tuning::Tuning(device);
    return tools::execute(Context(context.release()), step);
  };
  const tools::Tensors expected = tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), step);
  EXPECT_EQ(tools::first_difference(run_with_choices_for(a10), expected), "");
  EXPECT_TRUE(contains(error_of([&] { run_with_choices_for(running("sm_80", 163)); }),
                       "but the device has 101376"));
}

TEST(TuningFile, CannotChooseAVariantThatDoesNotFit) {
  tuning::Tuning chosen(running("sm_80", 99));
  chosen.apply(tuning::parse("isobit-tuning 1\nuse sm_80 lut_matmul step fused-4x224", "a100"),
               "a100");
  EXPECT_TRUE(contains(chosen.warnings(), "of shared memory, but this GPU has 101376"));
  EXPECT_TRUE(contains(chosen.origin(), "(0 of 1 entries)"));
}

TEST(BuiltInTables, OnlyTheH100sClaimsToBeMeasured) {
  for (const tuning::Target& target : tuning::kTargets) {
    EXPECT_TRUE(target.origin.starts_with(target.architecture == "sm_90" ? "measured" : "derived"));
  }
  EXPECT_TRUE(contains(Context({.backend = ISOBIT_BACKEND_SIM64}).info().tuning, "not measured"));
}

}  // namespace
}  // namespace isobit::test
