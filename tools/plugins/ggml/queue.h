// Where one backend's work goes: its context, its stream and the memory that calls share.
#pragma once

#include <map>
#include <vector>

#include "device.h"
#include "replay.h"
#include "settings.h"

namespace isobit::ggml {

class Queue {
 public:
  explicit Queue(Device& device) : device_(device), stream_(device.context) { set_threads(0); }

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Context& context() const { return *context_; }
  // For work that is to follow all calls so far.
  isobit_stream stream() {
    replay_.flush(context(), stream_.get());
    return stream_.get();
  }
  void wait() { check(isobit_stream_wait(context().get(), stream())); }

  // With `may_repeat`, a GPU's calls wait for each other until end_graph.
  void start_graph(bool may_repeat) {
    read_.clear();
    defers_ = may_repeat && !device_.is_cpu() && settings().graphs;
    replay_.start_batch(stream_);
  }
  void start_node(const ggml_tensor* node) { node_ = node; }
  void end_graph() { stream(); }
  void drop_calls() { replay_.clear(); }

  // llama.cpp has one count for prompts and one for single tokens, and sets it for every graph.
  void set_threads(int64_t threads) {
    if (!device_.is_cpu()) threads = 0;
    auto found = contexts_.find(threads);
    if (found == contexts_.end()) {
      found = contexts_.emplace(threads, device_.make_context(threads)).first;
    }
    context_ = &found->second;
  }

  template <class Args>
  void call(Replay::Function<Args> function, const Args& args) {
    replay_.add(function, args, node_);
    if (!defers_ || replay_.is_due()) stream();
  }

  // Grows `memory` if it has to, which loses its contents.
  void* reserve(Memory& memory, int64_t bytes) {
    if (memory.size() < bytes) {
      wait();
      memory = {};
      memory = Memory(device_.context, bytes + bytes / 4);
    }
    return memory.get();
  }

  // For one call.
  void* workspace(int64_t bytes) { return reserve(workspace_, bytes); }

  template <class Element>
  const Element* upload(Memory& memory, const std::vector<Element>& values) {
    const auto bytes = static_cast<int64_t>(values.size() * sizeof(Element));
    memory_copy(context(), reserve(memory, bytes), values.data(), bytes, stream());
    return static_cast<const Element*>(memory.get());
  }

  // A tensor's bytes, where the host can read them. Each layer reads the same few, so a GPU waits
  // for each once in a graph.
  const char* read(const ggml_tensor* tensor) {
    if (device_.is_cpu()) return bytes_of(tensor);
    const auto [found, is_new] = read_.try_emplace(tensor, ggml_nbytes(tensor));
    std::vector<char>& bytes = found->second;
    if (is_new) memory_copy(context(), bytes.data(), tensor->data, std::ssize(bytes), stream());
    return bytes.data();
  }

 private:
  Device& device_;
  Stream stream_;
  std::map<int64_t, Context> contexts_;
  const Context* context_ = nullptr;
  Replay replay_;
  bool defers_ = false;
  const ggml_tensor* node_ = nullptr;
  Memory workspace_;
  std::map<const ggml_tensor*, std::vector<char>> read_;
};

}  // namespace isobit::ggml
