// Moves a layer through the back end in pieces, so that memory use does not depend on its size.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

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

  // `written` is told of each piece's size in bytes.
  Stage(const Context& context, std::function<void(int64_t)> written);

  [[nodiscard]] const Context& context() const { return context_; }

  void* buffer(const std::string& slot, int64_t bytes);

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

  // Runs `produce`, which must emit exactly the tensor's bytes, or with `transposed` those of its
  // transpose. Only then is a whole tensor held in memory.
  void write_tensor(const File& file, const StoredTensor& tensor, bool transposed,
                    const std::function<void()>& produce);

  // These do not visit the back end.
  void write_tensor(const File& file, const StoredTensor& tensor, const Tensor& value);
  void copy_tensor(const File& file, const StoredTensor& tensor, const SourceTensor& source);

 private:
  struct Slot {
    std::shared_ptr<uint8_t> memory;
    int64_t bytes = -1;
  };

  const Context& context_;
  Machine& machine_;
  std::function<void(int64_t)> written_;
  std::map<std::string, Slot> slots_;
  std::vector<uint8_t> transfer_;  // Between a file and a GPU.
  std::function<void(std::span<const uint8_t>)> sink_;
};

}  // namespace isobit::tools
