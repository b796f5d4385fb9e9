// A case whose tensors and attributes disagree is refused, not reinterpreted.
#include "operators/matmul/adapters.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

using tools::Case;

Case file_case(const tools::MatmulSpec& spec) {
  tools::Generator generator("case");
  return make_matmul_case(generator, spec);
}

tools::Tensors run(const Case& given) {
  return tools::execute(Context({.backend = ISOBIT_BACKEND_CPU}), given);
}

std::string error_with_shape(Case given, const std::string& name, const tools::Shape& shape) {
  given.tensors.at(name).shape = shape;
  return error_of([&] { run(given); });
}

TEST(MatmulCaseFiles, AWeightsRowsMustHaveTheLengthOfXs) {
  const Case nf4 = file_case({.outputs = 8, .inputs = 128});
  for (const tools::Shape& shape : {tools::Shape{512}, {512, 1}, {2, 4, 64}}) {
    EXPECT_EQ(error_with_shape(nf4, "codes", shape), "no error");
  }
  for (const tools::Shape& shape : {tools::Shape{32, 16}, {4, 128}, {2, 2, 128}}) {
    EXPECT_TRUE(contains(error_with_shape(nf4, "codes", shape), "64 bytes for each output"));
  }
  const Case mxfp4 = file_case({.format = "mxfp4", .outputs = 8, .inputs = 128});
  EXPECT_EQ(error_with_shape(mxfp4, "blocks", {2, 4, 4, 16}), "no error");
  EXPECT_TRUE(contains(error_with_shape(mxfp4, "blocks", {2, 8, 2, 16}), "K is 128"));
  EXPECT_TRUE(contains(error_with_shape(nf4, "x", {1, 1, 128}), "not [M, K]"));
  EXPECT_TRUE(contains(error_with_shape(nf4, "codes", {0, 64}), "tensor 'absmax'"));
}

TEST(MatmulCaseFiles, AttributesMustSuitTheTensors) {
  const auto error_with = [](const std::string& name, const std::string& value) {
    Case given = file_case({.outputs = 8, .inputs = 128});
    given.attributes[name] = value;
    return error_of([&] { run(given); });
  };
  EXPECT_TRUE(contains(error_with("experts", "2"), "'expert_ids' is missing"));
  EXPECT_TRUE(contains(error_with("shards", "0"), "must be 1, 2, 4 or 8"));
  EXPECT_TRUE(contains(error_with("shards", "4"), "4 shards do not hold whole blocks of 64"));
}

TEST(MatmulCaseFiles, NestedScalesMayHaveACheckpointsNames) {
  Case given = file_case({.outputs = 8, .inputs = 128, .nested = true});
  const tools::Tensors expected = run(given);
  given.tensors["nested_quant_map"] = given.tensors.extract("nested_table").mapped();
  EXPECT_EQ(run(given), expected);
}

}  // namespace
}  // namespace isobit::test
