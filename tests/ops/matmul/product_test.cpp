// Results against the model, and the equalities that the operator promises.
#include <algorithm>
#include <cmath>

#include "operators/matmul/adapters.h"
#include "ops/matmul/model.h"
#include "runtime/context.h"
#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::execute;
using tools::first_difference;
using tools::MatmulSpec;
using tools::Tensor;

class Matmul : public BackendTest {};
ISOBIT_TEST_ON_EVERY_BACKEND(Matmul);

Case make(const MatmulSpec& spec, const std::string& seed = "matmul") {
  tools::Generator generator(seed);
  return make_matmul_case(generator, spec);
}

// Rows [first, first + count) and columns [begin, end) of a matrix.
Tensor part(const Tensor& matrix, int64_t first, int64_t count, int64_t begin, int64_t end) {
  const int64_t size = tools::type_bits(matrix.type) / 8;
  Tensor made{matrix.type, {count, end - begin}};
  for (int64_t row = first; row < first + count; ++row) {
    const auto start = matrix.bytes.begin() + (row * matrix.shape[1] + begin) * size;
    made.bytes.insert(made.bytes.end(), start, start + (end - begin) * size);
  }
  return made;
}

// Conformance then holds every back end and variant to these same results.
TEST(MatmulCases, MatchTheModelOnEveryCpuTarget) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  for (const tools::Recipe& recipe : tools::lut_matmul_conformance_cases()) {
    const Case given = recipe.make();
    EXPECT_EQ(difference_on_cpu_targets(given, matmul_model(given)), "") << recipe.name;
  }
  for (const tools::Recipe& recipe : tools::matmul_combine_conformance_cases()) {
    const Case given = recipe.make();
    EXPECT_EQ(first_difference(execute(cpu, given), combine_model(given)), "") << recipe.name;
  }
}

TEST(MatmulCases, OfPackingGiveWeightsThatMultiplyAsTheModelDoes) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  for (const tools::Recipe& recipe : tools::matmul_pack_conformance_cases()) {
    Case given = recipe.make();
    given.attributes["op"] = "lut_matmul";
    given.tensors["x"] = tools::Generator("x").normal("F32", {2, given.integer("inputs")});
    EXPECT_EQ(first_difference(execute(cpu, given), matmul_model(given)), "") << recipe.name;
  }
}

TEST(MatmulCases, WithSpecialValuesStillHaveManyFiniteResults) {
  for (const tools::Recipe& recipe : tools::lut_matmul_conformance_cases()) {
    const std::vector<double> y = values_of(matmul_model(recipe.make()).at("y"));
    const auto telling =
        std::ranges::count_if(y, [](double v) { return std::isfinite(v) && v != 0; });
    EXPECT_GE(6 * telling, std::ssize(y)) << recipe.name;
  }
}

// sim32 and sim64 have NVIDIA's and CDNA 3's matrix instructions. These are the others.
TEST(MatmulLayouts, OfEveryVendorGiveTheModelsResults) {
  const Case given = make({.rows = 19, .outputs = 35, .inputs = 192, .y_type = "F32"});
  const Case narrow =
      make({.format = "q4_0", .rows = 3, .outputs = 17, .inputs = 64, .block_size = 32});
  for (const std::string architecture : {"gfx90a", "gfx1100", "gfx1201"}) {
    const Context base(
        {.backend = architecture == "gfx90a" ? ISOBIT_BACKEND_SIM64 : ISOBIT_BACKEND_SIM32});
    Device device = base.get()->device;
    device.architecture = architecture;
    const Context context = tools::with_device(base, device);
    for (const std::string& variant : tools::compiled_variants(context, "lut_matmul")) {
      for (const Case* each : {&given, &narrow}) {
        EXPECT_EQ(first_difference(execute(context, *each, variant), matmul_model(*each)), "")
            << architecture << " " << variant;
      }
    }
  }
}

TEST_P(Matmul, RandomShapesAndOptionsMatchTheModel) {
  tools::Generator random("shapes");
  const std::array formats{"nf4", "table16", "v1", "awq", "mxfp4", "iq4_nl"};
  const std::array types{"", "F32", "F16", "BF16"};
  const bool fast = GetParam() == ISOBIT_BACKEND_GPU || GetParam() == ISOBIT_BACKEND_CPU;
  for (int turn = 0; turn < (fast ? 36 : 6); ++turn) {
    MatmulSpec spec{.format = formats.at(turn % 6)};
    spec.block_size = turn % 6 >= 4 ? 32 : 32 << random.between(0, 2);
    spec.inputs = spec.block_size * random.between(1, fast ? 20 : 4);
    spec.outputs = random.between(1, fast ? 70 : 20);
    spec.experts = random.between(0, 1) * random.between(1, 3);
    spec.top_k = spec.experts > 0 ? random.between(1, 2) : 1;
    spec.rows = spec.top_k * random.between(1, fast ? 70 : 10);
    spec.x_type = types.at(random.between(1, 3));
    spec.y_type = types.at(random.between(0, 3));
    spec.bias_type = types.at(random.between(0, 3));
    spec.act_order = spec.format == "v1" && random.between(0, 1) == 1;
    spec.padding = random.between(0, 1) * random.between(1, 9);
    const Case given = make(spec, std::to_string(turn));
    SCOPED_TRACE(turn);
    expect_outputs(given, matmul_model(given));
  }
}

TEST_P(Matmul, ARowIsTheSameAtEveryBatchSizeAndInEverySliceOfOutputs) {
  const Case whole = make({.rows = 512, .outputs = 24, .inputs = 192, .y_type = "F32"});
  const Tensor y = execute(context(), whole).at("y");
  for (const int64_t rows : {1, 3, 16, 65}) {
    Case few = whole;
    few.tensors["x"] = part(whole.tensor("x"), 437, rows, 0, 192);
    EXPECT_EQ(execute(context(), few).at("y"), part(y, 437, rows, 0, 24)) << rows;
    few.attributes["output_begin"] = std::to_string(rows % 20);
    few.attributes["output_end"] = "23";
    EXPECT_EQ(execute(context(), few).at("y"), part(y, 437, rows, rows % 20, 23)) << rows;
  }
}

TEST_P(Matmul, ShardsOfKCombineToTheWholeProduct) {
  // 12 chunks make segments of unequal length, which 2 and 4 shards still share out.
  for (const MatmulSpec& spec : std::vector<MatmulSpec>{
           {.rows = 3, .outputs = 20, .inputs = 1024, .nested = true},
           {.format = "v2", .rows = 2, .outputs = 9, .inputs = 768, .block_size = -1},
           {.format = "mxfp4",
            .rows = 4,
            .outputs = 5,
            .inputs = 512,
            .block_size = 32,
            .experts = 3}}) {
    Case given = make(spec);
    given.attributes["dtype"] = "f32";
    Case combined{given.attributes, given.tensors};
    combined.attributes["op"] = "matmul_combine";
    Case whole = given;
    whole.tensors["bias"] = combined.tensors["bias"] =
        tools::Generator("bias").normal("BF16", {std::max<int64_t>(spec.experts, 1), spec.outputs});
    const tools::Tensors expected = execute(context(), whole);
    for (int shards = 1; shards <= (spec.inputs == 768 ? 4 : 8); shards *= 2) {
      Tensor& partials = combined.tensors["partials"] = {"F32", {shards, spec.rows, spec.outputs}};
      given.attributes["shards"] = std::to_string(shards);
      for (int shard = 0; shard < shards; ++shard) {
        given.attributes["shard"] = std::to_string(shard);
        const std::vector<uint8_t> bytes = execute(context(), given).at("y").bytes;
        partials.bytes.insert(partials.bytes.end(), bytes.begin(), bytes.end());
      }
      EXPECT_EQ(first_difference(execute(context(), combined), expected), "")
          << spec.format << " in " << shards;
    }
  }
}

TEST_P(Matmul, AGroupedRowHasTheSingleProductsBits) {
  const Case grouped = make({.rows = 12, .outputs = 18, .inputs = 128, .experts = 3, .top_k = 2});
  const Tensor y = execute(context(), grouped).at("y");
  Case sliced = grouped;
  sliced.attributes["output_begin"] = "5";
  EXPECT_EQ(execute(context(), sliced).at("y"), part(y, 0, 12, 5, 18));
  for (int64_t row = 0; row < 12; ++row) {
    const int expert = grouped.tensor("expert_ids").as<int32_t>()[row];
    Case single = grouped;
    single.tensors.erase("expert_ids");
    single.tensors["x"] = part(grouped.tensor("x"), row / 2, 1, 0, 128);
    single.attributes.erase("experts");
    single.attributes.erase("top_k");
    single.attributes["output_begin"] = std::to_string(18 * expert);
    single.attributes["output_end"] = std::to_string(18 * expert + 18);
    EXPECT_EQ(execute(context(), single).at("y"), part(y, row, 1, 0, 18)) << row;
  }
}

TEST_P(Matmul, NanAndInfinityFillTheirOwnRowAndNoOther) {
  Case given = make({.rows = 4, .outputs = 20, .inputs = 256});
  Tensor expected = execute(context(), given).at("y");
  given.tensors["x"].as<uint16_t>()[256 + 70] = 0x7f80;
  given.tensors["x"].as<uint16_t>()[512 + 255] = 0xffc1;
  std::ranges::fill(expected.as<uint16_t>().subspan(20, 40), 0x7fff);
  expect_outputs(given, {{"y", expected}});
}

TEST_P(Matmul, TheLargestSumsDoNotOverflow) {
  Case given = make({.rows = 2, .outputs = 2, .inputs = 64, .x_type = "F32"});
  std::ranges::fill(given.tensors["codes"].bytes, 0xff);
  std::fill_n(given.tensors["codes"].bytes.begin(), 32, 0);
  const float largest = std::nextafter(127.0F / 128, 0.0F);
  std::ranges::fill(given.tensors["x"].as<float>(), largest);
  std::fill_n(given.tensors["x"].as<float>().begin(), 64, -largest);
  given.tensors["absmax"] = tensor_of("F32", {2}, {1, 1});
  const tools::Tensors expected = matmul_model(given);
  EXPECT_NEAR(values_of(expected.at("y"))[0], 63.5, 1e-4);
  expect_outputs(given, expected);
}

TEST_P(Matmul, TablesOfZerosOrWithANanAreDefined) {
  Case given = make({.format = "table16", .rows = 2, .outputs = 3, .inputs = 64});
  std::ranges::fill(given.tensors["table"].as<float>(), 0.0F);
  expect_outputs(given, {{"y", Tensor::make("BF16", {2, 3})}});
  given.tensors["table"].as<float>()[5] = INFINITY;
  expect_outputs(given, {{"y", tensor_of("BF16", {2, 3}, std::vector<double>(6, NAN))}});
}

TEST_P(Matmul, TheGroupedFormRunsInAGraph) {
  const Case given = make({.rows = 6, .outputs = 20, .inputs = 128, .experts = 4, .top_k = 2});
  expect_outputs_from_graph(given, matmul_model(given));
}

class MatmulRounds : public BackendTest {};
ISOBIT_TEST_ON(MatmulRounds, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_GPU);

TEST_P(MatmulRounds, TheRowsOfANearlyEmptyRoundGoToAnotherVariantWithTheSameBits) {
  // As on an H100, 512 rows make 128 blocks for 132 multiprocessors.
  Device device = context().get()->device;
  device.multiprocessors = 132;
  const Context h100 = tools::with_device(context(), device);
  const Case given = make({.rows = 513,
                           .outputs = 4096,
                           .inputs = 32,
                           .block_size = 32,
                           .bias_type = "F16",
                           .padding = 8});
  tools::BoundCase bound(h100, given);
  const std::vector<Launch> launches = bound.run();
  if (h100.get()->device.architecture == "sm_90") {
    EXPECT_EQ(launches.at(1).shape_class, "large");
    EXPECT_EQ(launches.back().shape_class, "step");
  }
  bound.frame().check_untouched();
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  EXPECT_EQ(first_difference(bound.frame().outputs(), execute(cpu, given)), "");
}

class MatmulOnGpu : public BackendTest {};
ISOBIT_TEST_ON(MatmulOnGpu, ISOBIT_BACKEND_GPU);

// More batches than a grid has rows, long segments, and many experts.
TEST_P(MatmulOnGpu, LargeShapesMatchTheCpu) {
  const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  for (const MatmulSpec& spec : std::vector<MatmulSpec>{
           {.rows = 65536 * 8 + 3, .outputs = 3, .inputs = 32, .block_size = 32},
           {.rows = 130, .outputs = 1000, .inputs = 11008, .y_type = "F32"},
           {.format = "v1",
            .rows = 5,
            .outputs = 4096,
            .inputs = 14336,
            .block_size = 128,
            .act_order = true},
           {.format = "mxfp4",
            .rows = 6000,
            .outputs = 40,
            .inputs = 96,
            .block_size = 32,
            .experts = 4096,
            .top_k = 8}}) {
    const Case given = make(spec);
    expect_outputs(given, execute(cpu, given));
  }
}

}  // namespace
}  // namespace isobit::test
