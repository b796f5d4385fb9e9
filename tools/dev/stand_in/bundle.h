// The machine code that the compiler embeds in a program, one bundle for each kernel file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace isobit::stand_in {

struct Argument {
  std::string kind;  // Such as "by_value" or "hidden_block_count_x".
  size_t offset;
  size_t bytes;
};

// From the code object's metadata, which LLVM's "User Guide for AMDGPU Backend" describes.
struct Kernel {
  std::string name;
  std::string_view code_object;
  std::vector<Argument> arguments;
  size_t argument_bytes;
  uint64_t static_shared_bytes;
  uint64_t max_threads;
};

class Bundle {
 public:
  explicit Bundle(const char* start) : start_(start) {}

  // Refuses if the bundle has no such kernel for the target.
  const Kernel& kernel(const std::string& target, const std::string& name);

 private:
  const char* start_;
  std::map<std::string, std::map<std::string, Kernel>> by_target_;
};

}  // namespace isobit::stand_in
