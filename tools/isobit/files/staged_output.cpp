#include "files/staged_output.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "base/error.h"

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

bool rename_with(const Path& from, const Path& to, unsigned flags) {
  return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0;
}

bool is_stream(const Path& path) { return fs::exists(path) && fs::is_other(path); }

Path file_destination(const Path& path) {
  require(!fs::is_directory(path), path.string(), " is a folder; name a file");
  return fs::exists(path) ? fs::canonical(path) : path;
}

}  // namespace

Path resolve_destination(const Path& destination) {
  require(!destination.empty(), "the output path is empty");
  Path path = fs::absolute(destination);
  if (!path.has_filename()) path = path.parent_path();
  if (path.filename() != "." && path.filename() != "..") {
    return fs::weakly_canonical(path.parent_path()) / path.filename();
  }
  path = fs::weakly_canonical(path);
  return path.has_filename() ? path : path.parent_path();
}

void require_replaceable(const Path& destination, bool replace) {
  require(replace || !fs::exists(fs::symlink_status(destination)), destination.string(),
          " exists; pass --force to replace it");
}

StagedOutput::StagedOutput(const Path& destination)
    : destination_(resolve_destination(destination)) {
  std::string pattern = destination_.parent_path() / ".isobit-partial-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail_from_errno("write in", destination_.parent_path());
  scratch_ = pattern;
}

StagedOutput::~StagedOutput() {
  std::error_code ignored;
  if (!scratch_.empty()) fs::remove_all(scratch_, ignored);
}

void StagedOutput::commit(bool replace) {
  fail_if_interrupted();
  require_replaceable(destination_, replace);
  const bool taken = replace && fs::exists(fs::symlink_status(destination_));
  if (rename_with(path(), destination_, taken ? RENAME_EXCHANGE : RENAME_NOREPLACE)) return;
  if (errno != EINVAL && errno != ENOSYS) fail_from_errno("create", destination_);

  // This file system, NFS for one, has only the plain rename, which cannot replace a folder.
  const Path earlier = path().string() + ".earlier";
  const bool move_aside = taken && fs::is_directory(path());
  if (move_aside) fs::rename(destination_, earlier);
  if (std::rename(path().c_str(), destination_.c_str()) == 0) return;
  const int cause = errno;
  if (move_aside && std::rename(earlier.c_str(), destination_.c_str()) != 0) {
    scratch_.clear();  // It holds the only copy of the earlier output.
    fail_from_errno("restore the earlier output from", earlier);
  }
  errno = cause;
  fail_from_errno("create", destination_);
}

void check_writable(const Path& path, const OutputKind& kind) {
  if (is_stream(path)) return;
  const StagedOutput trial(file_destination(path));
  if (!fs::exists(path)) return;
  const std::string start = File::open(path).read_text(0, 1 << 20);
  const bool is_ours = start.find(kind.opening, kind.opening_offset) == kind.opening_offset &&
                       start.find(kind.mark) != std::string::npos;
  require(start.empty() || is_ours, path.string(), " exists and is not ", kind.name,
          "; delete it or name another file");
}

void write_file(const Path& path, std::string_view content) {
  if (is_stream(path)) {
    std::ofstream stream(path, std::ios::binary);
    if (!(stream << content << std::flush)) fail_from_errno("write", path);
    return;
  }
  StagedOutput output(file_destination(path));
  File file = File::create(output.path());
  file.write(0, content);
  file.close();
  output.commit(true);
}

}  // namespace isobit::tools
