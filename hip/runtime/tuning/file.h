// Reads tuning files. The format, in docs/tuning.md, is plain lines so that the library needs no
// parser dependency.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace isobit::tuning {

inline constexpr std::string_view kFileMagic = "isobit-tuning";
inline constexpr std::string_view kFileVersion = "1";

struct FileEntry {
  int line = 0;
  std::string architecture;
  std::string op;
  std::string shape_class;
  std::string variant;
};

// `source` names the text in errors.
std::vector<FileEntry> parse(std::string_view text, std::string_view source);

std::vector<FileEntry> read_file(const char* path);

}  // namespace isobit::tuning
