// Moves a layer through the back end in pieces, so that memory use does not depend on its size.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "checkpoint/checkpoint.h"
#include "harness/machine.h"
#include "isobit/core.hpp"

namespace isobit::tools {

// Buffers are in the back end's memory. Each has a slot name, and lasts until that slot is used
// again. Calls on the default stream are in order with everything here.
class Stage {
 public:
  // About how many elements to convert at a time. A power of two.
  static constexpr int64_t kPieceElements = 1 << 22;

  using Bytes = std::span<const uint8_t>;
  // Takes the pieces of a tensor, each with its offset.
  using Sink = std::function<void(int64_t offset, Bytes piece)>;
  using Producer = std::function<void()>;

  // `written` is told of the size in bytes of each piece that goes to a file.
  explicit Stage(const Context& context, std::function<void(int64_t)> written = [](int64_t) {});

  [[nodiscard]] const Context& context() const { return context_; }

  void* buffer(const std::string& slot, int64_t bytes);

  // For code that runs on the host whatever the back end. Vector code may read kPadding bytes past
  // the end of these buffers.
  static constexpr int64_t kPadding = 64;
  ThreadPool& threads();
  uint8_t* host_buffer(const std::string& slot, int64_t bytes);
  uint8_t* read(const std::string& slot, const SourceTensor& tensor, int64_t offset, int64_t bytes);

  // `bytes` bytes of the tensor from `offset`, or all of it.
  const void* load(const std::string& slot, const SourceTensor& tensor, int64_t offset,
                   int64_t bytes);
  const void* load(const std::string& slot, const SourceTensor& tensor);

  // `rows` runs of `bytes` bytes, `stride` apart from `offset`, packed together.
  const void* load_rows(const std::string& slot, const SourceTensor& tensor, int64_t offset,
                        int64_t bytes, int64_t rows, int64_t stride);

  // `count` elements from `first` of a matrix's transpose.
  const void* load_transposed(const std::string& slot, const SourceTensor& matrix, int64_t first,
                              int64_t count);

  const void* load(const std::string& slot, std::span<const uint8_t> host_bytes);

  // A buffer's bytes on the host, until the next call.
  std::span<const uint8_t> fetch(const void* data, int64_t bytes);

  // Appends to the tensor being written.
  void emit(const void* data, int64_t bytes);
  void emit(Bytes host_bytes);

  // Appends the transpose of the matrix that `produce` emits. Its pieces come out of order.
  void emit_transposed(const Shape& shape, int64_t element_bytes, const Producer& produce);

  // Run `produce`, which must emit exactly so many bytes. `collect` may be called from `produce`.
  void collect(int64_t bytes, const Sink& sink, const Producer& produce);
  void write_tensor(const File& file, const StoredTensor& tensor, const Producer& produce);

  // These do not visit the back end.
  void write_tensor(const File& file, const StoredTensor& tensor, const Tensor& value);
  void copy_tensor(const File& file, const StoredTensor& tensor, const SourceTensor& source);

 private:
  struct Slot {
    std::shared_ptr<uint8_t> memory;
    int64_t bytes = -1;
  };

  // A tensor being written.
  struct Target {
    const Sink* sink;
    int64_t done = 0;
  };

  void account(int64_t more_bytes);

  const Context& context_;
  Machine& machine_;
  std::function<void(int64_t)> written_;
  std::map<std::string, Slot> slots_;
  std::vector<uint8_t> transfer_;  // Between a file and a GPU.
  std::map<std::string, std::vector<uint8_t>> host_slots_;
  int64_t held_bytes_ = 0;
  std::unique_ptr<ThreadPool> own_threads_;
  Target* target_ = nullptr;
};

}  // namespace isobit::tools
