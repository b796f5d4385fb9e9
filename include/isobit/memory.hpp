// C++ wrappers over memory.h. A Memory, a Stream or a Graph must not outlive its context.
#pragma once

#include <memory>

#include "isobit/core.hpp"
#include "isobit/memory.h"

namespace isobit {

class Memory {
 public:
  Memory() = default;
  Memory(const Context& context, int64_t bytes) : size_(bytes) {
    void* memory = nullptr;
    check(isobit_memory_allocate(context.get(), bytes, &memory));
    handle_ = {memory, Free{context.get()}};
  }

  [[nodiscard]] void* get() const noexcept { return handle_.get(); }
  [[nodiscard]] int64_t size() const noexcept { return handle_ ? size_ : 0; }

 private:
  struct Free {
    const isobit_context* context;
    void operator()(void* memory) const noexcept { isobit_memory_free(context, memory); }
  };
  std::unique_ptr<void, Free> handle_{nullptr, Free{}};
  int64_t size_ = 0;
};

class Stream {
 public:
  explicit Stream(const Context& context) : handle_(nullptr, Destroy{context.get()}) {
    isobit_stream stream = nullptr;
    check(isobit_stream_create(context.get(), &stream));
    handle_.reset(stream);
  }

  [[nodiscard]] isobit_stream get() const noexcept { return handle_.get(); }
  void wait() const { check(isobit_stream_wait(handle_.get_deleter().context, get())); }

 private:
  struct Destroy {
    const isobit_context* context;
    void operator()(isobit_stream stream) const noexcept { isobit_stream_destroy(context, stream); }
  };
  std::unique_ptr<void, Destroy> handle_;
};

class Graph {
 public:
  Graph() = default;
  // Of the calls that work() makes on `stream`.
  template <class Work>
  Graph(const Context& context, isobit_stream stream, const Work& work) {
    check(isobit_graph_begin(context.get(), stream));
    isobit_graph* graph = nullptr;
    try {
      work();
    } catch (...) {
      isobit_graph_end(context.get(), stream, &graph);
      isobit_graph_destroy(context.get(), graph);
      throw;
    }
    check(isobit_graph_end(context.get(), stream, &graph));
    handle_ = {graph, Destroy{context.get()}};
  }

  explicit operator bool() const noexcept { return handle_ != nullptr; }
  void launch(isobit_stream stream) const {
    check(isobit_graph_launch(handle_.get_deleter().context, handle_.get(), stream));
  }

 private:
  struct Destroy {
    const isobit_context* context;
    void operator()(isobit_graph* graph) const noexcept { isobit_graph_destroy(context, graph); }
  };
  std::unique_ptr<isobit_graph, Destroy> handle_{nullptr, Destroy{}};
};

inline void memory_copy(const Context& context, void* to, const void* from, int64_t bytes,
                        isobit_stream stream = nullptr) {
  check(isobit_memory_copy(context.get(), to, from, bytes, stream));
}

inline void memory_fill(const Context& context, void* to, uint8_t value, int64_t bytes,
                        isobit_stream stream = nullptr) {
  check(isobit_memory_fill(context.get(), to, value, bytes, stream));
}

}  // namespace isobit
