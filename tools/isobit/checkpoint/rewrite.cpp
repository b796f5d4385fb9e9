#include "checkpoint/rewrite.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <mutex>

#include "checkpoint/earlier_output.h"
#include "checkpoint/output_shards.h"
#include "checkpoint/side_files.h"
#include "files/located.h"
#include "files/staged_output.h"
#include "runtime/context.h"

namespace isobit::tools {
namespace fs = std::filesystem;
namespace {

bool is_within(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Replacing the output must never delete an input, even one that is reached through a link.
void check_apart(const Checkpoint& checkpoint, const SideFiles& side_files, const Path& output) {
  const Path replaced = fs::weakly_canonical(output);
  std::vector<Path> inputs = side_files.copied;
  for (const Shard& shard : checkpoint.shards()) inputs.emplace_back(shard.name);
  inputs.emplace_back(kConfigName);
  inputs.insert(inputs.end(), std::begin(kQuantizationFiles), std::end(kQuantizationFiles));
  require(checkpoint.is_single_file() || !fs::exists(fs::symlink_status(output)) ||
              !is_within(output, fs::canonical(checkpoint.folder())) || is_earlier_output(output),
          "the output ", output.string(), " would replace the input, or a part of it");
  for (const Path& name : inputs) {
    const Path input = fs::absolute(checkpoint.folder() / name);
    require(!is_within(fs::weakly_canonical(input), replaced) &&
                !is_within(fs::canonical(input.parent_path()), replaced),
            "the output ", output.string(), " would replace the input ", input.string());
  }
}

template <class Fill>
void create_file(const Path& path, const Fill& fill) {
  fs::create_directories(path.parent_path());
  File file = File::create(path);
  fill(file);
  file.close();
}

// Calls work(stage, turn) for each turn, with one thread for each stage. The first failure ends it.
template <class Work>
void share_among(std::deque<Stage>& stages, int64_t turns, const Work& work) {
  std::atomic<int64_t> next = 0;
  const auto serve = [&](Stage& stage) {
    try {
      for (int64_t turn = 0; (turn = next++) < turns;) work(stage, turn);
    } catch (...) {
      next = turns;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;  // Their destructors wait.
  for (size_t i = 1; i < stages.size(); ++i) {
    helpers.push_back(std::async(std::launch::async, serve, std::ref(stages[i])));
  }
  serve(stages[0]);
  for (std::future<void>& helper : helpers) helper.get();
}

void write_shard(const File& file, const OutputShard& shard, std::deque<Stage>& stages) {
  Header header = header_of(shard);
  file.write(0, lay_out(header));
  file.reserve(file.size() + shard.data_bytes);
  // In file order, so that writes follow each other.
  std::vector<std::pair<const StoredTensor*, const OutputShard::Entry*>> order;
  order.reserve(shard.entries.size());
  for (const OutputShard::Entry& entry : shard.entries) {
    order.emplace_back(&header.tensors.at(*entry.name), &entry);
  }
  std::ranges::sort(order, {}, [](const auto& placed) { return placed.first->offset; });
  share_among(stages, std::ssize(order), [&](Stage& stage, int64_t turn) {
    const OutputShard::Entry& entry = *order[turn].second;
    if (const NewLayer* layer = entry.layer) {
      located(layer->sources[0]->place(), [&] { layer->write(stage, file, header); });
    } else {
      stage.copy_tensor(file, *order[turn].first, *entry.copied);
    }
  });
}

}  // namespace

RewriteSummary rewrite_checkpoint(const Context& context, const RewriteRequest& request,
                                  const std::function<Rewrite(const Checkpoint&)>& plan) {
  const Path output = resolve_destination(request.output);
  require_replaceable(output, request.replace);
  const Checkpoint checkpoint(request.input);
  const Rewrite rewrite = plan(checkpoint);
  const std::vector<OutputShard> shards = plan_shards(checkpoint, rewrite);
  const SideFiles side_files = list_side_files(checkpoint);
  check_apart(checkpoint, side_files, output);
  require_nothing_lost(output, checkpoint.folder(), side_files.copied);
  for (const Path& name : side_files.left_out) {
    request.warn(concat("left out ", name.string(), ", which holds other weights"));
  }

  RewriteSummary summary{std::ssize(rewrite.layers), -std::ssize(rewrite.layers), 0};
  for (const OutputShard& shard : shards) {
    summary.copied += std::ssize(shard.entries);
    summary.bytes += shard.data_bytes;
  }
  int64_t done = 0;
  std::mutex reporting;
  const auto written = [&](int64_t bytes) {
    const std::lock_guard lock(reporting);
    if (request.progress) request.progress(done += bytes, summary.bytes);
  };
  std::deque<Stage> stages;
  stages.emplace_back(context, written);
  // A file takes one write at a time, so a second layer is decoded meanwhile, and more gain
  // nothing.
  if (context.get()->threads->size() > 1) stages.emplace_back(context, written);
  fs::create_directories(output.parent_path());
  StagedOutput staged(output);
  const auto add_text = [&](std::string_view name, const std::string& text) {
    create_file(staged.path() / name, [&](const File& file) { file.write(0, text); });
  };
  // First, because it may be too large.
  if (shards.size() > 1 || shards[0].name != kWeightsName) {
    add_text(kIndexName, index_text(checkpoint, shards));
  }
  for (const OutputShard& shard : shards) {
    create_file(staged.path() / shard.name,
                [&](const File& file) { write_shard(file, shard, stages); });
  }
  if (checkpoint.config()) add_text(kConfigName, rewrite.config);
  for (const Path& name : side_files.copied) {
    const File source = File::open(checkpoint.folder() / name);
    create_file(staged.path() / name,
                [&](const File& file) { file.copy_from(0, source, 0, source.size()); });
  }
  record_output(staged.path());
  // Again, since the user may have saved a file there during the long work.
  if (request.replace) require_nothing_lost(output, checkpoint.folder(), side_files.copied);
  staged.commit(request.replace);
  return summary;
}

}  // namespace isobit::tools
