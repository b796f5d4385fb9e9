// A fuzzer's input, as text that mutates well.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

#include "files/file.h"
#include "isobit/core.hpp"

namespace isobit::test {

// Removes and returns the text before the first form feed.
inline std::string_view take_section(std::string_view& input) {
  const std::string_view section = input.substr(0, input.find('\f'));
  input.remove_prefix(std::min(input.size(), section.size() + 1));
  return section;
}

inline void store(const tools::Path& path, std::string_view content) {
  std::filesystem::remove(path);
  if (!content.empty()) std::ofstream(path, std::ios::binary) << content;
}

// "HEADER\fDATA" gets its length prefix and zeros after the data, so that a mutation is not always
// refused for its length. With no header, the data is the whole file.
inline void store_safetensors(const tools::Path& path, std::string_view input) {
  const std::string header(take_section(input));
  if (header.empty()) return store(path, input);
  const uint64_t length = header.size();
  store(path, std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
                  std::string(input) + std::string(4096, '\0'));
}

// Bad input may be refused only as bad input: any other error, or a crash, is a finding.
template <class Body>
void expect_success_or_refusal(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.status() != ISOBIT_INVALID_ARGUMENT) throw;
  }
}

}  // namespace isobit::test
