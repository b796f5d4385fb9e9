#include <algorithm>
#include <set>

#include "files/staged_output.h"
#include "operators/lut/adapters.h"
#include "runtime/context.h"
#include "runtime/operators.h"
#include "runtime/tuning/tables.h"
#include "support/backends.h"
#include "support/command.h"

namespace isobit::test {
namespace {

Context load(const std::string& text) {
  const Scratch scratch;
  const std::string path = scratch / "my.tuning";
  tools::write_file(path, text);
  return Context({.backend = ISOBIT_BACKEND_SIM32, .tuning_file = path.c_str()});
}

std::string_view variant_for_a_small_tensor(const Context& context) {
  tools::Generator random("tuning");
  const tools::Case given = tools::make_lut_case(random, {.count = 256});
  return tools::BoundCase(context, given).run().at(0).variant;
}

TEST(BuiltInTables, HaveOneFittingVariantForEveryShapeClass) {
  for (const tuning::Table& table : tuning::kTables) {
    SCOPED_TRACE(table.architecture);
    std::set<std::pair<std::string_view, std::string_view>> missing;
    for (const OperatorInfo& op : operators()) {
      EXPECT_EQ(op.variants[kGeneric].name, "generic");
      for (const std::string_view shape_class : op.shape_classes)
        missing.emplace(op.name, shape_class);
    }
    for (const tuning::Entry& entry : std::span(table.entries, table.size)) {
      ASSERT_EQ(missing.erase({entry.op, entry.shape_class}), 1)
          << entry.op << " " << entry.shape_class;
      const OperatorInfo& op = operators()[find_operator(entry.op)];
      const int variant = op.find_variant(entry.variant);
      ASSERT_GE(variant, 0) << entry.variant;
      EXPECT_LE(op.variants[variant].shared_bytes, table.shared_limit) << entry.variant;
    }
    for (const auto& [op, shape_class] : missing)
      ADD_FAILURE() << "no row: " << op << " " << shape_class;
  }
}

TEST(BuiltInTables, OnlyTheH100sClaimsToBeMeasured) {
  for (const tuning::Table& table : tuning::kTables) {
    EXPECT_TRUE(table.origin.starts_with(table.architecture == "sm_90" ? "measured" : "derived"));
  }
  EXPECT_TRUE(contains(Context({.backend = ISOBIT_BACKEND_SIM64}).info().tuning, "not measured"));
}

TEST(TuningFile, ChangesTheKernelThatRuns) {
  EXPECT_NE(variant_for_a_small_tensor(load("isobit-tuning 1")), "generic");
  const Context context = load(
      "\xEF\xBB\xBFisobit-tuning 1\r\n\r\n# mine\r\ndevice sm_90 An H100\r\n"
      "use\tsm_90  lut_dequantize 4bit-small generic # slow\r\nisobit-tuning 1\r\n");
  EXPECT_EQ(variant_for_a_small_tensor(context), "generic");
  EXPECT_STREQ(context.info().tuning_warnings, "");
  EXPECT_TRUE(contains(context.info().tuning, "my.tuning (1 of 1 entries)"));
}

TEST(TuningFile, EntriesThatDoNotApplyFallBackAndSaySo) {
  const Context context = load(R"(isobit-tuning 1
use gfx942 lut_dequantize 4bit-small generic
use sm_90 lut_dequantize 4bit-small warp-speed
use sm_90 lut_dequantize enormous generic
use sm_90 attention any generic)");
  EXPECT_EQ(variant_for_a_small_tensor(context),
            variant_for_a_small_tensor(load("isobit-tuning 1")));
  for (const char* warning :
       {":2: the entry is for gfx942", ":3: unknown variant warp-speed",
        ":4: unknown shape class enormous", ":5: unknown operator attention"}) {
    EXPECT_TRUE(contains(context.info().tuning_warnings, warning));
  }
}

TEST(TuningFile, AMalformedOneIsAnError) {
  EXPECT_TRUE(contains(error_of([] { load(""); }), "does not start with 'isobit-tuning 1'"));
  EXPECT_TRUE(contains(error_of([] { load("isobit-tuning 2"); }), "version 1 only"));
  EXPECT_TRUE(contains(error_of([] { load("isobit-tuning 1\nuse sm_90"); }), ":2: expected 'use"));
  EXPECT_TRUE(contains(error_of([] { const Context c({.tuning_file = "absent.tuning"}); }),
                       "absent.tuning: No such file"));
}

}  // namespace
}  // namespace isobit::test
