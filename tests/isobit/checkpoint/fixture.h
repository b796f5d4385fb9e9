// A checkpoint folder that a test builds, and `isobit dequantize` run on it.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "files/json.h"
#include "files/safetensors.h"
#include "operators/lut/adapters.h"
#include "support/command.h"

namespace isobit::test {

class CheckpointTest : public testing::Test {
 protected:
  CheckpointTest();

  // Adds a bitsandbytes weight to tensors_, and its plain form to expected_.
  void add_four_bit(const std::string& name, const tools::Shape& shape, tools::LutSpec spec = {});
  void add_plain(const std::string& name, const tools::Tensor& tensor);

  // Writes tensors_ as model.safetensors.
  void save() const;
  void put(const std::string& name, const std::string& text) const;

  Outcome dequantize(std::vector<std::string> options = {}) const;
  [[nodiscard]] tools::Tensors output_tensors() const;
  // But for the record that every output has.
  [[nodiscard]] std::vector<std::string> output_names() const;

  // The output holds exactly expected_.
  void expect_converted(const std::vector<std::string>& options = {}) const;
  // Exit code 2, an error with each of `parts`, and nothing left behind.
  void expect_refused(const std::vector<std::string>& parts) const;
  void expect_refused(const std::vector<std::string>& parts,
                      const std::function<Outcome()>& command) const;

  Scratch scratch_;
  Path input_ = scratch_ / "mon modèle";
  Path output_ = scratch_ / "résultat plat";
  tools::Generator random_{"checkpoint"};
  tools::Tensors tensors_;
  tools::Tensors expected_;
};

tools::Tensor text_tensor(const std::string& text);

// A safetensors file with exactly this header.
std::string raw_safetensors(const std::string& header, const std::string& data);

}  // namespace isobit::test
