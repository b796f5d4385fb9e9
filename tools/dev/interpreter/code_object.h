// A code object, loaded as the GPU would see it, with LLVM's text for each instruction.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "interpreter/target.h"
#include "interpreter/wave.h"

namespace isobit::interpreter {

class CodeObject {
 public:
  CodeObject(std::string_view elf, Generation generation);

  // Addresses are the host's, in the loaded image.
  [[nodiscard]] const uint8_t* symbol(const std::string& name) const;
  [[nodiscard]] size_t position_of(uint64_t address) const;

  // Until the wave ends or reaches a barrier. An instruction is decoded when it is first reached.
  void run(Wave& wave);

 private:
  struct Line {
    uint64_t address;
    std::string_view text;
  };

  void load(std::string_view elf);
  void split_listing();

  Generation generation_;
  std::vector<uint8_t> memory_;
  uint8_t* image_ = nullptr;
  std::unordered_map<std::string, uint64_t> symbols_;
  std::string listing_;
  std::vector<Line> lines_;
  std::vector<Step> steps_;
};

}  // namespace isobit::interpreter
