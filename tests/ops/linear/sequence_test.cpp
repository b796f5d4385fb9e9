// The written sequence, bit for bit, and what follows from it. Conformance holds the kernels to the
// CPU's bits, so the wide sweeps run on the CPU.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "operators/linear/adapters.h"
#include "ops/linear/model.h"
#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using tools::MatmulSpec;
using tools::Tensor;

Case make(const MatmulSpec& spec, const tools::Metadata& attributes = {}) {
  tools::Generator generator(tools::product_name(spec));
  Case made = make_linear_case(generator, spec);
  for (const auto& [name, value] : attributes) made.attributes[name] = value;
  return made;
}

Tensor y_of(const Case& given) {
  return execute(Context({.backend = ISOBIT_BACKEND_CPU}), given).at("y");
}

// The CPU has other code for a single row.
void keep_first_row(Case& given) {
  Tensor& x = given.tensors.at("x");
  x.bytes.resize(x.bytes.size() / std::exchange(x.shape[0], 1));
}

std::vector<MatmulSpec> every_weight() {
  std::vector<MatmulSpec> specs = tools::four_bit_weights();
  std::ranges::copy(tools::other_linear_weights(), std::back_inserter(specs));
  std::ranges::copy(tools::ggml_linear_weights(), std::back_inserter(specs));
  return specs;
}

TEST(Linear, TheConformanceCasesFollowTheSequence) {
  for (const char* op : {"linear", "linear_finish", "linear_expand"}) {
    for (const tools::Recipe& recipe : tools::adapter_for(op).conformance_cases()) {
      const Case given = recipe.make();
      if (given.has_attribute("shard")) continue;  // Its totals are checked by their sum.
      const auto model = given.has_tensor("x") ? linear_model : expansion_model;
      EXPECT_EQ(difference_on_cpu_targets(given, model(given)), "") << recipe.name;
    }
  }
}

TEST(Linear, TheCasesOnTheBoundComeAsCloseAsTheStepsAllow) {
  int found = 0;
  for (const tools::Recipe& recipe : tools::linear_conformance_cases()) {
    if (!recipe.name.starts_with("linear/on-bound")) continue;
    ++found;
    const Case given = recipe.make();
    const int64_t sum = largest_magnitude_sum(given);
    // A step's margin of 6 is up to 2.3% of the four equal lengths of a quantized chunk.
    const bool dense = given.has_tensor("weight") && !given.has_tensor("weight_scale");
    EXPECT_LT(sum, 1 << 24) << recipe.name;
    EXPECT_GT(sum, (dense ? 0.98 : 0.97) * (1 << 24)) << recipe.name;
  }
  EXPECT_GE(found, 4);
}

TEST(Linear, EveryFormatFollowsTheSequence) {
  const std::array types{"BF16", "F16", "F32"};
  size_t turn = 0;
  for (MatmulSpec spec : every_weight()) {
    for (const char* precision : {"standard", "high"}) {
      for (const bool special : {false, true}) {
        spec.rows = special ? 7 : 2;
        spec.special_values = special;
        spec.x_type = types.at(turn % 3);
        spec.y_type = special ? types.at(turn / 3 % 3) : "F32";
        spec.bias_type = turn++ % 5 < 2 ? "" : types.at(turn / 5 % 3);
        SCOPED_TRACE(tools::product_name(spec) + " " + precision);
        Case given = make(spec, {{"precision", precision}});
        EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "");
        keep_first_row(given);
        EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "");
        given.attributes["op"] = "linear_expand";
        EXPECT_EQ(difference_on_cpu_targets(given, expansion_model(given)), "");
      }
    }
  }
}

TEST(Linear, ScalesOfEverySizeFollowTheSequence) {
  for (const char* format : {"nf4", "table16", "v2", "fp8", "int8", "int4"}) {
    Case given = make({.format = format,
                       .rows = 2,
                       .outputs = 128,
                       .inputs = 256,
                       .block_size = 32,
                       .y_type = "F32",
                       .scale_type = "F32"});
    const bool by_block = given.has_tensor("scales");
    Tensor& scales = given.tensors.at(by_block                     ? "scales"
                                      : given.has_tensor("absmax") ? "absmax"
                                                                   : "weight_scale");
    // Each output has its own exponent, and its blocks lie up to 2^28 below.
    for (int i = 0; i < 128 * 8; ++i) {
      const int output = by_block ? i % 128 : i / 8;
      const int block = by_block ? i / 128 : i % 8;
      scales.as<float>()[i] = std::ldexp(scales.as<float>()[i], output * 9 / 4 - 150 - 4 * block);
    }
    EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "") << format;
    EXPECT_LT(largest_magnitude_sum(given), 1 << 24) << format;
    keep_first_row(given);
    EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "") << format;
  }
}

// Offsets of every size, and those that cancel a block's products to within a part in a thousand.
TEST(Linear, OffsetsOfEverySizeKeepTheBound) {
  tools::Generator generator("offsets");
  Case given = make_offsets_on_bound(generator, 512);
  for (int i = 0; i < 4 * 256; ++i) {
    uint8_t* block = &given.tensors.at("blocks").bytes[24 * i];
    const double scale = std::ldexp(generator.between(1024, 2047), i / 4 % 24 - 24);
    const double offset =
        i / 4 % 2 == 0 ? -31 * scale : std::ldexp(scale, generator.between(-12, 5));
    std::fill_n(block + 4, 20 - i / 8 % 3, 0xff);
    for (const int half : {0, 1}) {
      const auto bits = static_cast<uint16_t>(encode("F16", half == 0 ? scale : offset));
      std::memcpy(block + 2 * half, &bits, sizeof bits);
    }
  }
  EXPECT_LT(largest_weight_length(given), 4096);
  EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "");
  keep_first_row(given);
  EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "");
  given.attributes["op"] = "linear_expand";
  EXPECT_EQ(difference_on_cpu_targets(given, expansion_model(given)), "");
}

TEST(Linear, ShardsOfKGiveTheWholeProduct) {
  for (MatmulSpec spec : every_weight()) {
    if (spec.act_order) continue;
    const bool whole_blocks = spec.inputs % 32 == 0;
    spec.rows = 8;
    spec.inputs =
        9 * std::lcm<int64_t>(128, std::max<int64_t>(spec.block_size, 1)) + (whole_blocks ? 0 : 5);
    spec.y_type = spec.bias_type = "F32";
    spec.special_values = true;
    for (const char* precision : {"standard", "high"}) {
      Case given = make(spec, {{"precision", precision}});
      const Tensor whole = y_of(given);
      given.attributes["op"] = "linear_finish";
      for (const char* shards : {"1", "2", "3", "4", "8"}) {
        given.attributes["shards"] = shards;
        EXPECT_TRUE(y_of(given) == whole) << tools::product_name(spec) << precision << shards;
      }
    }
  }
}

TEST(Linear, ASliceOfNHasTheSameBits) {
  for (MatmulSpec spec : every_weight()) {
    spec.outputs = 150;
    spec.y_type = "F32";
    const std::vector<double> whole = values_of(y_of(make(spec)));
    for (const auto& [begin, end] : {std::pair{0, 1}, {13, 131}, {149, 150}}) {
      const Case slice = make(
          spec, {{"output_begin", std::to_string(begin)}, {"output_end", std::to_string(end)}});
      EXPECT_EQ(values_of(y_of(slice)), std::vector(whole.begin() + begin, whole.begin() + end))
          << tools::product_name(spec);
    }
  }
}

// Row r of x is all sizes[r], and so is output r of the weight.
std::vector<double> product_of_sizes(const std::vector<double>& rows,
                                     const std::vector<double>& outputs, int64_t inputs = 256) {
  const auto filled = [&](const std::vector<double>& sizes) {
    std::vector<double> values;
    for (const double size : sizes) {
      values.insert(values.end(), inputs - 1, std::isfinite(size) ? size : 1);
      values.push_back(size);
    }
    return tensor_of("F32", {std::ssize(sizes), inputs}, values);
  };
  const Case given{
      {{"op", "linear"}, {"inputs", std::to_string(inputs)}},
      {{"x", filled(rows)},
       {"weight", filled(outputs)},
       {"bias", tensor_of("F32", {std::ssize(outputs)}, std::vector<double>(outputs.size(), 3))}}};
  EXPECT_EQ(difference_on_cpu_targets(given, linear_model(given)), "");
  return values_of(y_of(given));
}

TEST(Linear, SpecialValuesStayInTheirRowOrOutput) {
  const std::vector<double> sizes{1, 0, 0x1p-127, NAN, INFINITY, -INFINITY};
  const std::vector<double> y = product_of_sizes(sizes, sizes);
  EXPECT_NEAR(y[0], 259, 0.5);
  for (int i = 1; i < 36; ++i) {
    EXPECT_TRUE(i / 6 >= 3 || i % 6 >= 3 ? std::isnan(y[i]) : y[i] == 3) << i << ": " << y[i];
  }
}

TEST(Linear, ValuesNearTheLimitsScaleExactlyOrGiveNaN) {
  const double usual = product_of_sizes({1.5}, {1})[0];
  EXPECT_EQ(product_of_sizes({0x1.8p127}, {0x1p-100})[0], round_f32((usual - 3) * 0x1p27 + 3));
  EXPECT_EQ(product_of_sizes({0x1.8p-100}, {0x1p127})[0], round_f32((usual - 3) * 0x1p27 + 3));
  EXPECT_EQ(product_of_sizes({0x1p100}, {0x1p100})[0], INFINITY);
  EXPECT_TRUE(std::isnan(product_of_sizes({0x1.8p127}, {0x1p-100}, 8192)[0]));
}

TEST(Linear, APackedWeightIsWithinATenthOfItsSource) {
  for (MatmulSpec spec : every_weight()) {
    if (spec.block_size != -1 && spec.block_size % 32 != 0) continue;  // Packed as dense.
    spec.outputs = 128;
    spec.inputs = 3072;
    Case given = make(spec, {{"op", "linear_pack"}});
    given.tensors.erase("x");
    size_t source = 0;
    for (const auto& [name, tensor] : given.tensors) source += tensor.bytes.size();
    const Tensor packed = execute(Context({.backend = ISOBIT_BACKEND_CPU}), given).at("packed");
    // Each block of 96 is stored as three of 32: five bits a weight, a step for each output, and
    // the 128 bytes of the header.
    const size_t in_thirds = size_t{128} * 3072 * 5 / 8 + 128 * sizeof(float) + 128;
    // Q4_K's scales and offsets of six bits become f16 values, which makes five bits too.
    const bool five_bits = spec.block_size == 96 || spec.format == "q4_k";
    EXPECT_LE(packed.bytes.size(), five_bits ? in_thirds : source + source / 10)
        << tools::packing_name(spec);
  }
}

class LinearOn : public BackendTest {
 protected:
  [[nodiscard]] Tensor y_here(const Case& given) const { return execute(context(), given).at("y"); }
};
ISOBIT_TEST_ON_EVERY_BACKEND(LinearOn);

TEST_P(LinearOn, ARowHasTheSameBitsAtEveryM) {
  // The simulators would take minutes over the largest shape classes.
  const bool simulated = GetParam() >= ISOBIT_BACKEND_SIM32;
  for (const char* format : {"bf16", "v1"}) {
    Case given = make({.format = format,
                       .rows = 1030,
                       .outputs = simulated ? 8 : 4480,
                       .inputs = 128,
                       .y_type = "F32"});
    const Tensor x = given.tensor("x");
    const Tensor all = y_of(given);
    for (const int64_t rows : {1, 8, 9, 16, 17, 64, 65, 257, 1030}) {
      if (simulated && rows > 65) break;
      given.tensors["x"] = {x.type, {rows, 128}, {x.bytes.end() - rows * 256, x.bytes.end()}};
      const Tensor last = y_here(given);
      EXPECT_TRUE(std::equal(last.bytes.rbegin(), last.bytes.rend(), all.bytes.rbegin()))
          << format << " " << rows;
    }
  }
}

TEST_P(LinearOn, BlocksThatShareKGiveTheSameBits) {
  if (GetParam() != ISOBIT_BACKEND_GPU) GTEST_SKIP() << "Conformance has the simulators' sizes";
  for (const char* format : {"v1", "nf4", "int8", "fp8", "q4_k", "q5_k", "q5_0", "q6_k"}) {
    // An H100 gives these clusters of four, three and two.
    for (const int64_t outputs : {1000, 2400, 4096}) {
      const Case given = make({.format = format,
                               .rows = outputs == 2400 ? 16 : 1,
                               .outputs = outputs,
                               .inputs = 2304,
                               .y_type = "F32"});
      EXPECT_TRUE(y_here(given) == y_of(given)) << format << " " << outputs;
    }
  }
}

TEST_P(LinearOn, AGroupedRowIsThatOfItsExpertAlone) {
  for (const char* format : {"f16", "int4-asymmetric"}) {
    const Case grouped = make({.format = format,
                               .rows = 40,
                               .outputs = 9,
                               .inputs = 192,
                               .y_type = "F32",
                               .experts = 3,
                               .top_k = 2});
    Case plain = grouped;  // All the experts' outputs, side by side.
    plain.tensors.erase("expert_ids");
    for (const char* name : {"experts", "top_k"}) plain.attributes.erase(name);
    const std::vector<double> every = values_of(y_of(plain));
    std::vector<double> chosen;
    for (int row = 0; row < 40; ++row) {
      const int first = row / 2 * 27 + 9 * grouped.tensor("expert_ids").as<int32_t>()[row];
      chosen.insert(chosen.end(), every.begin() + first, every.begin() + first + 9);
    }
    expect_outputs_from_graph(grouped, {{"y", tensor_of("F32", {40, 9}, chosen)}});
  }
}

TEST_P(LinearOn, RoundedActivationsAndShardsGiveTheFusedBits) {
  for (const char* precision : {"standard", "high"}) {
    Case given = make({.format = "bf16",
                       .rows = 9,
                       .outputs = 5,
                       .inputs = 1000,
                       .y_type = "F32",
                       .special_values = true},
                      {{"precision", precision}});
    const Tensor fused = y_of(given);
    given.attributes["rounded"] = "1";
    EXPECT_TRUE(y_here(given) == fused) << precision;
    given.attributes["op"] = "linear_finish";
    given.attributes["shards"] = given.text("precision") == "high" ? "3" : "8";
    EXPECT_TRUE(y_here(given) == fused) << precision;
  }
}

TEST_P(LinearOn, TheIntegerRouteHasTheSameBitsAndNoFloatVariant) {
  const Context integers({.backend = GetParam(), .integer_route = 1});
  const Case given = make({.rows = 3, .outputs = 8, .inputs = 256, .y_type = "F32"});
  const Tensor expected = y_here(given);
  tools::BoundCase bound(integers, given);
  for (const std::string& variant : variants("linear")) {
    for (const Launch& launch : bound.run(variant)) {
      EXPECT_TRUE(launch.variant == "generic" || launch.variant.starts_with("limbs")) << variant;
    }
    EXPECT_TRUE(bound.frame().outputs().at("y") == expected) << variant;
  }
}

TEST_P(LinearOn, PackingAgainInPlaceLeavesNothingOfTheEarlierWeight) {
  for (const char* format : {"bf16", "nf4", "int4"}) {
    MatmulSpec spec{.format = format, .outputs = 9, .inputs = 192, .act_order = format[0] == 'i'};
    const Case later = make(spec, {{"op", "linear_pack"}});
    spec.special_values = true;
    const Case earlier = make(spec);
    tools::Frame first(context(), earlier);
    tools::LinearSource old = bind_linear_source(first);
    old.packed_in(first);
    tools::Frame second(context(), later);
    tools::LinearSource source = bind_linear_source(second);
    source.args.packed = old.args.packed;
    source.args.packed_bytes = old.args.packed_bytes;
    source.pack(context(), machine().stream());
    machine().synchronize();
    std::vector<uint8_t> bytes(old.args.packed_bytes);
    machine().copy(bytes.data(), old.args.packed, old.args.packed_bytes);
    EXPECT_TRUE(bytes ==
                execute(Context({.backend = ISOBIT_BACKEND_CPU}), later).at("packed").bytes)
        << format;
    first.check_untouched();
  }
}

// Dense kernels read their weights before the rounding of x has finished.
TEST_P(LinearOn, AProductSeesTheWeightThatWasPackedJustBeforeIt) {
  const int64_t size = GetParam() == ISOBIT_BACKEND_GPU ? 2048 : 8;
  std::vector<Case> cases;
  for (const int64_t rows : {2, 3}) {
    cases.push_back(
        make({.format = "bf16", .rows = rows, .outputs = size, .inputs = size, .y_type = "F32"}));
  }
  tools::Frame frames[]{{context(), cases[0]}, {context(), cases[1]}};
  tools::LinearSource sources[]{bind_linear_source(frames[0]), bind_linear_source(frames[1])};
  sources[0].packed_in(frames[0]);
  sources[1].args.packed = sources[0].args.packed;
  sources[1].args.packed_bytes = sources[0].args.packed_bytes;
  std::vector<isobit_linear_args> calls;
  for (int i = 0; i < 2; ++i) {
    isobit_linear_args args{.x_dtype = ISOBIT_BF16, .y_dtype = ISOBIT_F32, .rows = 2 + i};
    args.packed = sources[0].args.packed;
    args.x = frames[i].input("x");
    args.y = frames[i].output("y", "F32", {args.rows, size});
    args.workspace_bytes = linear_workspace_bytes(sources[i].weight, args);
    args.workspace = frames[i].workspace(args.workspace_bytes);
    calls.push_back(args);
  }
  for (int turn = 0; turn < 8; ++turn) {
    sources[turn % 2].pack(context(), machine().stream());
    linear_product(context(), sources[turn % 2].weight, calls[turn % 2], machine().stream());
  }
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(frames[i].outputs().at("y") == y_of(cases[i])) << i;
}

}  // namespace
}  // namespace isobit::test
