// An open file, whose errors name it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace isobit::tools {

using Path = std::filesystem::path;

// Fails with "cannot ACTION PATH: " and the text for errno.
[[noreturn]] void fail_from_errno(std::string_view action, const Path& path);

class File {
 public:
  // Regular files only, so that a pipe or a device cannot make a reader hang.
  static File open(const Path& path);
  static File create(const Path& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] int64_t size() const;

  // Lengthens the file, if its file system can, which makes the writes that fill it quicker.
  void reserve(int64_t bytes) const;

  // These transfer every byte or fail. They also fail once the user has interrupted.
  void read(int64_t offset, std::span<uint8_t> into) const;
  void write(int64_t offset, std::span<const uint8_t> from) const;
  void write(int64_t offset, std::string_view text) const;
  void copy_from(int64_t offset, const File& source, int64_t source_offset, int64_t bytes) const;

  // At most `limit` bytes: fewer where the file ends.
  [[nodiscard]] std::string read_text(int64_t offset, int64_t limit) const;

  // Reports a write error that the file system held back.
  void close();

 private:
  File(Path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  Path path_;
  int descriptor_;
};

// A whole file of at most 100 MB.
std::string read_text(const Path& path);

// The names in a folder, in order.
std::vector<Path> list_folder(const Path& folder);

}  // namespace isobit::tools
