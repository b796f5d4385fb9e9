// Output that appears whole or not at all.
#pragma once

#include <string_view>

#include "files/file.h"
#include "files/interrupt.h"

namespace isobit::tools {

// The caller builds a file or a folder at path(), which is in a hidden folder beside the
// destination. commit() renames it into place; otherwise it is removed.
class StagedOutput {
 public:
  explicit StagedOutput(const Path& destination);
  ~StagedOutput();
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;

  [[nodiscard]] Path path() const { return scratch_ / destination_.filename(); }

  // An existing destination is kept, with an error, unless `replace` is set.
  void commit(bool replace);

 private:
  DeferInterrupts defer_;
  Path destination_;
  Path scratch_;
};

// Absolute, with no trailing slash, dots or links, except that the last name may be a link.
Path resolve_destination(const Path& destination);

// Fails if something is there, unless `replace` is set.
void require_replaceable(const Path& destination, bool replace);

// What a command writes to one file.
struct OutputKind {
  std::string_view name;  // Such as "a tuning file".
  std::string_view mark;  // Text that every such file has in its first MiB.
  // What it starts with, which tells it from notes that only mention the mark.
  std::string_view opening = "{";
  size_t opening_offset = 0;
};

// A safetensors file, whose JSON follows its length.
inline OutputKind tensor_file(std::string_view name, std::string_view mark) {
  return {name, mark, "{", 8};
}

// Fails now, before long work is done, if write_file would for want of a folder or a permission, or
// if it would replace a file that is neither empty nor of this kind.
void check_writable(const Path& path, const OutputKind& kind);

// Replaces the file. A pipe or a device, such as /dev/stdout, is written to directly.
void write_file(const Path& path, std::string_view content);

}  // namespace isobit::tools
