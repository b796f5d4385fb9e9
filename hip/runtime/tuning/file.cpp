#include "runtime/tuning/file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace isobit::tuning {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kMaxFileBytes = size_t{4} << 20;

// Removes and returns the text before the first of `separators`.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

// A line ends in LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
  const std::string_view whole = text;
  const std::string_view line = take_until(text, "\r\n");
  if (whole.substr(line.size()).starts_with("\r\n")) text.remove_prefix(1);
  return line;
}

// In lower case, as every keyword and name is. std::tolower would depend on the locale.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (std::string_view rest = take_until(line, "#"); !rest.empty();) {
    const std::string_view word = take_until(rest, " \t");
    if (word.empty()) continue;
    for (char& letter : words.emplace_back(word)) {
      if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
  }
  return words;
}

}  // namespace

std::vector<FileEntry> parse(std::string_view text, std::string_view source) {
  require(text.find('\0') == std::string_view::npos, "tuning_file ", source,
          " holds zero bytes, as UTF-16 does; save it as UTF-8");
  std::vector<FileEntry> entries;
  bool has_header = false;
  for (int line = 1; !text.empty(); ++line) {
    // Checked on every line, and the header may repeat, so that files can be concatenated.
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const std::vector<std::string> words = words_of(take_line(text));
    if (words.empty()) continue;
    if (words[0] == kFileMagic) {
      require(words.size() == 2 && words[1] == kFileVersion, "tuning_file ", source, ":", line,
              ": this release reads format version ", kFileVersion, " only");
      has_header = true;
    } else if (!has_header) {
      break;
    } else if (words[0] != "device" && words[0] != "timed") {
      require(words.size() == 5 && words[0] == "use", "tuning_file ", source, ":", line,
              ": expected 'use ARCHITECTURE OPERATOR SHAPE_CLASS VARIANT'");
      entries.push_back({line, words[1], words[2], words[3], words[4]});
    }
  }
  require(has_header, "tuning_file ", source, " does not start with '", kFileMagic, " ",
          kFileVersion, "'");
  return entries;
}

std::vector<FileEntry> read_file(const char* path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path, "rb"), close);
  std::string text(kMaxFileBytes + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    fail(ISOBIT_INVALID_ARGUMENT, "tuning_file ", path, ": ",
         std::generic_category().message(errno));
  }
  require(text.size() <= kMaxFileBytes, "tuning_file ", path, " is over 4 MiB");
  return parse(text, path);
}

}  // namespace isobit::tuning
