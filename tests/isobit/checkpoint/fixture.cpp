#include "isobit/checkpoint/fixture.h"

#include "files/staged_output.h"
#include "ops/lut/model.h"
#include "support/backends.h"

namespace isobit::test {
namespace fs = std::filesystem;
using tools::Tensor;

CheckpointTest::CheckpointTest() { fs::create_directory(input_); }

void CheckpointTest::add_four_bit(const std::string& name, const tools::Shape& shape,
                                  tools::LutSpec spec) {
  spec.count = tools::element_count(shape);
  const tools::Case given = tools::make_lut_case(random_, spec);
  expected_[name] = lut_model(given).at("out");
  expected_[name].shape = shape;

  tools::Json state = {{"quant_type", spec.table},
                       {"blocksize", spec.block_size},
                       {"dtype", tools::torch_name(tools::dtype_of(spec.dtype))},
                       {"shape", shape}};
  tensors_[name] = given.tensor("codes");
  tensors_[name + ".absmax"] = given.tensor(spec.nested_block_size == 0 ? "absmax" : "absmax_code");
  if (spec.nested_block_size != 0) {
    state["nested_blocksize"] = spec.nested_block_size;
    state["nested_offset"] = given.real("nested_offset");
    tensors_[name + ".nested_absmax"] = given.tensor("nested_absmax");
    tensors_[name + ".nested_quant_map"] = given.tensor("nested_table");
  }
  tensors_[name + ".quant_state.bitsandbytes__" + spec.table] = text_tensor(state.dump());
  const tools::Case every_code{
      {{"table", spec.table}, {"dtype", "f32"}, {"count", "16"}, {"block_size", "32"}},
      {{"codes", {"U8", {8}, {0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef}}},
       {"absmax", Tensor::of<float>("F32", {1}, {1.F})}}};
  tensors_[name + ".quant_map"] = lut_model(every_code).at("out");
}

void CheckpointTest::add_plain(const std::string& name, const Tensor& tensor) {
  tensors_[name] = expected_[name] = tensor;
}

void CheckpointTest::save() const {
  tools::write_tensors(input_ / "model.safetensors", tensors_, {});
}

void CheckpointTest::put(const std::string& name, const std::string& text) const {
  fs::create_directories((input_ / name).parent_path());
  tools::write_file(input_ / name, text);
}

Outcome CheckpointTest::dequantize(std::vector<std::string> options) const {
  options.insert(options.begin(), {"dequantize", input_, "-o", output_});
  return run_isobit(options);
}

tools::Tensors CheckpointTest::output_tensors() const {
  tools::Tensors tensors;
  for (const std::string& name : names_in(output_)) {
    if (name.ends_with(".safetensors")) tensors.merge(tools::read_tensors(output_ / name).tensors);
  }
  return tensors;
}

std::vector<std::string> CheckpointTest::output_names() const {
  std::vector<std::string> names = names_in(output_);
  EXPECT_EQ(std::erase(names, ".isobit-output"), 1);
  return names;
}

void CheckpointTest::expect_converted(const std::vector<std::string>& options) const {
  fs::remove_all(output_);
  const Outcome outcome = dequantize(options);
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(tools::first_difference(output_tensors(), expected_), "");
}

void CheckpointTest::expect_refused(const std::vector<std::string>& parts) const {
  expect_refused(parts, [this] { return dequantize(); });
}

void CheckpointTest::expect_refused(const std::vector<std::string>& parts,
                                    const std::function<Outcome()>& command) const {
  const std::vector<std::string> before = names_in(scratch_.path());
  const Outcome outcome = command();
  EXPECT_EQ(outcome.code, 2) << parts.back();
  for (const std::string& part : parts) EXPECT_TRUE(contains(outcome.err, part));
  EXPECT_EQ(names_in(scratch_.path()), before);
}

Tensor text_tensor(const std::string& text) {
  return {"U8", {std::ssize(text)}, {text.begin(), text.end()}};
}

std::string raw_safetensors(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

}  // namespace isobit::test
