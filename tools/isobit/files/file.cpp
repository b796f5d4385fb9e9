#include "files/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "files/interrupt.h"

namespace isobit::tools {

void fail_from_errno(std::string_view action, const Path& path) {
  const std::string cause = std::generic_category().message(errno);
  fail(ISOBIT_INVALID_ARGUMENT, "cannot ", action, " ", path.string(), ": ", cause);
}

File File::open(const Path& path) {
  File file(path, ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) fail_from_errno("open", path);
  require(S_ISREG(status.st_mode), path.string(), " is not a regular file");
  return file;
}

File File::create(const Path& path) {
  File file(path, ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666));
  if (file.descriptor_ < 0) fail_from_errno("create", path);
  return file;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_from_errno("measure", path_);
  return status.st_size;
}

void File::read(int64_t offset, std::span<uint8_t> into) const {
  while (!into.empty()) {
    fail_if_interrupted();
    const ssize_t done = pread(descriptor_, into.data(), into.size(), offset);
    if (done < 0) fail_from_errno("read", path_);
    require(done > 0, path_.string(), " is truncated: it ends at byte ", offset);
    into = into.subspan(done);
    offset += done;
  }
}

// If there is no room, a write will say so.
void File::reserve(int64_t bytes) const { static_cast<void>(fallocate(descriptor_, 0, 0, bytes)); }

void File::write(int64_t offset, std::span<const uint8_t> from) const {
  while (!from.empty()) {
    fail_if_interrupted();
    const ssize_t done = pwrite(descriptor_, from.data(), from.size(), offset);
    if (done <= 0) fail_from_errno("write", path_);
    from = from.subspan(done);
    offset += done;
  }
}

void File::write(int64_t offset, std::string_view text) const {
  write(offset, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

void File::copy_from(int64_t offset, const File& source, int64_t source_offset,
                     int64_t bytes) const {
  constexpr int64_t kPiece = 1 << 20;
  std::vector<uint8_t> buffer(std::min(bytes, kPiece));
  for (int64_t done = 0; done < bytes; done += kPiece) {
    const std::span piece = std::span(buffer).first(std::min(bytes - done, kPiece));
    source.read(source_offset + done, piece);
    write(offset + done, piece);
  }
}

std::string File::read_text(int64_t offset, int64_t limit) const {
  std::string text(std::clamp<int64_t>(size() - offset, 0, limit), '\0');
  read(offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
  return text;
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_from_errno("write", path_);
}

std::string read_text(const Path& path) {
  const File file = File::open(path);
  require(file.size() <= 100'000'000, path.string(), " is over the limit of 100 MB");
  return file.read_text(0, file.size());
}

std::vector<Path> list_folder(const Path& folder) {
  std::vector<Path> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  require(!error, "cannot read the folder ", folder.string(), ": ", error.message());
  std::ranges::sort(names);
  return names;
}

}  // namespace isobit::tools
