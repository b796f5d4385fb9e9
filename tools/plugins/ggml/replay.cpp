#include "replay.h"

#include "support.h"

namespace isobit::ggml {
namespace {

// A capture costs about as much as launching its calls three times, and saves little on a few.
constexpr int kSightingsToCapture = 3;
constexpr size_t kFewestInGraph = 4;
constexpr uint64_t kBatchesKept = 64;

}  // namespace

NodeError::NodeError(const ggml_tensor* node, const std::exception& cause)
    : std::runtime_error(name_of_operation(node) + " (" + node->name + "): " + cause.what()) {}

void Replay::launch_each(const Context& context, isobit_stream stream) const {
  for (const Entry& entry : entries_) {
    try {
      check(entry.launch(&bytes_[entry.offset], context.get(), stream));
    } catch (const std::exception& error) {
      throw NodeError(entry.node, error);
    }
  }
}

void Replay::flush(const Context& context, isobit_stream stream) {
  Known* known = entries_.size() >= kFewestInGraph ? &known_[bytes_] : nullptr;
  if (known != nullptr) {
    known->last_batch = batch_;
    if (!known->graph && ++known->sightings >= kSightingsToCapture) {
      known->graph = Graph(context, stream, [&] { launch_each(context, stream); });
    }
  }
  if (known != nullptr && known->graph) {
    known->graph.launch(stream);
  } else {
    launch_each(context, stream);
  }
  clear();
}

void Replay::clear() {
  launched_ += entries_.size();
  entries_.clear();
  bytes_.clear();
}

void Replay::start_batch(const Stream& stream) {
  launched_ = 0;
  if (++batch_ % kBatchesKept != 0) return;
  stream.wait();
  std::erase_if(known_,
                [&](const auto& each) { return each.second.last_batch + kBatchesKept < batch_; });
}

}  // namespace isobit::ggml
