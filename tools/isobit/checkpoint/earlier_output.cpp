#include "checkpoint/earlier_output.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "checkpoint/checkpoint.h"
#include "files/json.h"
#include "files/sha256.h"

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kRecordHeading = "isobit-output 1";
constexpr int64_t kMiB = 1 << 20;

// Everything but the folders, relative to `root`. Links are listed and not followed.
void list_files(const Path& root, const Path& folder, std::vector<Path>& files) {
  for (const Path& name : list_folder(root / folder)) {
    if (fs::is_directory(fs::symlink_status(root / folder / name))) {
      list_files(root, folder / name, files);
    } else if (folder / name != kOutputRecordName) {
      files.push_back(folder / name);
    }
  }
}

// Hashing weights whole would take longer than converting them.
std::string fingerprint(const Path& folder, const Path& name) {
  const File file = File::open(folder / name);
  const int64_t size = file.size();
  const int64_t hashed = size <= 32 * kMiB ? size : kMiB;
  Sha256 hash;
  hash.add(concat(name.string(), "\n", size, "\n"));
  for (int64_t at = 0; at < hashed; at += kMiB) hash.add(file.read_text(at, kMiB));
  return hash.finish();
}

std::set<std::string> recorded_fingerprints(const Path& folder) {
  const Path path = folder / kOutputRecordName;
  std::istringstream record(read_text(path));
  std::string format;
  std::string version;
  record >> format >> version;
  require(concat(format, " ", version) == kRecordHeading, path.string(), " does not start with '",
          kRecordHeading, "', so this release cannot tell which files there are its own");
  return {std::istream_iterator<std::string>(record), {}};
}

bool has_record(const Path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / kOutputRecordName, unreadable);
}

// The safetensors library puts a tensor's dtype first. We sort the keys, and so does MLX.
bool has_our_header(const Path& shard) {
  const std::string start = File::open(shard).read_text(0, kMiB);
  const auto holds = [&](const char* text) { return start.find(text) != std::string::npos; };
  return holds(R"(":{"data_offsets":[)") && holds(R"("format":")") && !holds(R"("format":"mlx")");
}

// The weights, index and config of an output from before there were records. None if it is not one.
std::set<Path> unrecorded_model_files(const Path& folder) {
  try {
    std::set<Path> files;
    if (fs::exists(folder / kIndexName)) {
      const Json index = read_json_object(folder / kIndexName);
      for (const Json& shard : member(index, "weight_map")) files.emplace(as_text(shard, "shard"));
    } else {
      files.emplace(kWeightsName);
    }
    const auto is_ours = [&](const Path& name) { return has_our_header(folder / name); };
    if (files.empty() || !std::ranges::all_of(files, is_ours)) return {};
    files.insert({kIndexName, kConfigName});
    return files;
  } catch (const std::runtime_error&) {
    return {};  // We write nothing that we cannot read.
  }
}

bool same_content(const Path& one, const Path& other) {
  const File first = File::open(one);
  const File second = File::open(other);
  const int64_t size = first.size();
  if (size != second.size()) return false;
  for (int64_t at = 0; at < size; at += kMiB) {
    if (first.read_text(at, kMiB) != second.read_text(at, kMiB)) return false;
  }
  return true;
}

}  // namespace

void record_output(const Path& folder) {
  std::vector<Path> files;
  list_files(folder, {}, files);
  std::string text = concat(kRecordHeading, "\n");
  for (const Path& name : files) text += fingerprint(folder, name) + "\n";
  File record = File::create(folder / kOutputRecordName);
  record.write(0, text);
  record.close();
}

bool is_earlier_output(const Path& folder) {
  return has_record(folder) || !unrecorded_model_files(folder).empty();
}

void require_nothing_lost(const Path& output, const Path& input, const std::vector<Path>& copied) {
  if (!fs::exists(fs::symlink_status(output))) return;
  if (fs::is_directory(output) && list_folder(output).empty()) return;
  require(is_earlier_output(output), output.string(),
          " is not an earlier output of isobit, and --force replaces nothing else");

  const bool recorded = has_record(output);
  const auto fingerprints = recorded ? recorded_fingerprints(output) : std::set<std::string>();
  const auto model_files = recorded ? std::set<Path>() : unrecorded_model_files(output);
  const std::set<Path> copies(copied.begin(), copied.end());
  std::vector<Path> lost;
  list_files(output, {}, lost);
  std::erase_if(lost, [&](const Path& name) {
    if (!fs::is_regular_file(fs::symlink_status(output / name))) return false;
    return (recorded ? fingerprints.contains(fingerprint(output, name))
                     : model_files.contains(name)) ||
           (copies.contains(name) && same_content(output / name, input / name));
  });
  if (lost.empty()) return;
  fail(ISOBIT_INVALID_ARGUMENT, "--force would lose ", (output / lost[0]).string(),
       lost.size() > 1 ? concat(" and ", lost.size() - 1, " more") : "",
       ", which isobit did not write or which changed since; move or delete what is yours first");
}

}  // namespace isobit::tools
