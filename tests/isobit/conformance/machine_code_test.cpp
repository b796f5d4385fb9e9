// tests/dev/machine_code compiles real kernels for what a kernel's own digest depends on.
#include "conformance/machine_code.h"

#include <gtest/gtest.h>

#include <sstream>

#include "base/error.h"
#include "platform/build.h"
#include "runtime/operators.h"

namespace isobit::test {
namespace {

class MachineCode : public testing::Test {
 protected:
  static tools::KernelDigest kernel(std::string_view op, int variant, const std::string& digest,
                                    int threads = 256) {
    return {"sm_90",
            concat("_ZN6isobit8platform3gpu5entryINS_2op", op.size(), op, "ELi", variant, "ELi",
                   threads, "ELm64E6KernelEEv"),
            digest};
  }

  [[nodiscard]] std::vector<std::string> changed() const {
    std::vector<std::string> names;
    for (const auto& [op, digest] : tools::machine_code(kernels_, table_)) {
      if (before_.at(op) != digest) names.push_back(op);
    }
    return names;
  }

  const std::vector<VariantBase>& variants_ = operators()[find_operator("lut_dequantize")].variants;
  std::vector<tools::KernelDigest> kernels_{kernel("lut_dequantize", 0, "a"),
                                            kernel("lut_dequantize", 1, "b"),
                                            kernel("ngram_hash", 0, "c")};
  std::vector<tools::TableRow> table_{{"lut_dequantize", "8bit", variants_[1].name},
                                      {"lut_dequantize", "4bit-f32", "generic"}};
  const tools::MachineCode before_ = tools::machine_code(kernels_, table_);
  const std::vector<std::string> only_lut_{"lut_dequantize"};
};

TEST_F(MachineCode, ASelectedKernelChangesItsOperatorAlone) {
  for (const tools::KernelDigest& other :
       {kernel("lut_dequantize", 1, "x"), kernel("lut_dequantize", 1, "b", 128)}) {
    kernels_[1] = other;
    EXPECT_EQ(changed(), only_lut_);
  }
}

TEST_F(MachineCode, ASharedKernelChangesEachOperatorThatSelectsIt) {
  const auto shared = [](int lut_variants) {
    return concat("_ZN6isobit8platform3gpuL5entryINS_8SharedByIJNS_3UseINS_2op10ngram_hashELj1EEE",
                  "NS4_INS5_14lut_dequantizeELj", lut_variants, "EEEEEELi0ELi256ELm1E1KEEv");
  };
  kernels_.push_back({"sm_90", shared(0b100), "x"});
  EXPECT_EQ(changed(), std::vector<std::string>{"ngram_hash"});
  kernels_.back().symbol = shared(0b110);
  EXPECT_EQ(changed(), (std::vector<std::string>{"lut_dequantize", "ngram_hash"}));
}

TEST_F(MachineCode, ATableRowChangesItsOperatorAlone) {
  table_[1].variant = variants_[1].name;
  EXPECT_EQ(changed(), only_lut_);
}

TEST_F(MachineCode, OrderAndUnselectedVariantsChangeNothing) {
  kernels_.push_back(kernel("lut_dequantize", 2, "x"));
  std::swap(kernels_[0], kernels_[2]);
  std::swap(table_[0], table_[1]);
  EXPECT_TRUE(changed().empty());
  EXPECT_EQ(before_.size(), 2);
}

TEST_F(MachineCode, ThisProgramHasItForEachOperatorAndArchitecture) {
  std::istringstream built{std::string(platform::built_architectures())};
  size_t count = 0;
  for (std::string architecture; built >> architecture; ++count) {
    EXPECT_EQ(tools::built_machine_code().at(architecture).size(), operators().size());
  }
  EXPECT_EQ(tools::built_machine_code().size(), count);
}

}  // namespace
}  // namespace isobit::test
