#include "checkpoint/stage.h"

#include <algorithm>
#include <utility>

namespace isobit::tools {
namespace {

// For all the slots together, and for a tensor that is held whole.
constexpr int64_t kMostBytes = 400 << 20;

void write_from_transpose(const File& file, const StoredTensor& matrix,
                          const std::vector<uint8_t>& transpose) {
  const int64_t width = type_bits(matrix.type) / 8;
  const int64_t rows = matrix.shape[0];
  std::vector<uint8_t> line(matrix.bytes / rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < matrix.shape[1]; ++column) {
      std::copy_n(&transpose[(column * rows + row) * width], width, &line[column * width]);
    }
    file.write(matrix.offset + row * std::ssize(line), line);
  }
}

}  // namespace

Stage::Stage(const Context& context, std::function<void(int64_t)> written)
    : context_(context), machine_(machine_of(*context.get())), written_(std::move(written)) {}

void* Stage::buffer(const std::string& slot, int64_t bytes) {
  Slot& held = slots_[slot];
  if (bytes > held.bytes) {
    int64_t total = bytes - held.bytes;
    for (const auto& other : slots_) total += other.second.bytes;
    require(total <= kMostBytes, "its rows are too long to convert within the memory limit");
    held = {};
    held = {machine_.allocate(bytes), bytes};
  }
  return held.memory.get();
}

const void* Stage::load(const std::string& slot, const SourceTensor& tensor) {
  return load(slot, tensor, 0, tensor.bytes);
}

const void* Stage::load(const std::string& slot, const SourceTensor& tensor, int64_t offset,
                        int64_t bytes) {
  return load_rows(slot, tensor, offset, bytes, 1, bytes);
}

const void* Stage::load_rows(const std::string& slot, const SourceTensor& tensor, int64_t offset,
                             int64_t bytes, int64_t rows, int64_t stride) {
  if (stride == bytes) bytes *= std::exchange(rows, 1);
  if (rows > 0 && offset + (rows - 1) * stride + bytes > tensor.bytes) {
    fail(ISOBIT_INTERNAL_ERROR, "a read passes the end of ", tensor.name);
  }
  auto* memory = static_cast<uint8_t*>(buffer(slot, rows * bytes));
  if (!machine_.is_host()) transfer_.resize(std::max<size_t>(transfer_.size(), rows * bytes));
  uint8_t* host = machine_.is_host() ? memory : transfer_.data();
  for (int64_t row = 0; row < rows; ++row) {
    tensor.shard->file.read(tensor.offset + offset + row * stride,
                            {host + row * bytes, static_cast<size_t>(bytes)});
  }
  if (host != memory) machine_.copy(memory, host, rows * bytes);
  return memory;
}

const void* Stage::load_transposed(const std::string& slot, const SourceTensor& matrix,
                                   int64_t first, int64_t count) {
  const int64_t width = type_bits(matrix.type) / 8;
  const int64_t rows = matrix.shape[0];
  const int64_t left = first / rows;
  const int64_t columns = (first + count - 1) / rows + 1 - left;
  require(columns * rows * width <= kMostBytes,
          "it is too large to transpose within the memory limit");
  std::vector<uint8_t> transpose(columns * rows * width);
  std::vector<uint8_t> line(columns * width);
  for (int64_t row = 0; row < rows; ++row) {
    matrix.shard->file.read(matrix.offset + (row * matrix.shape[1] + left) * width, line);
    for (int64_t column = 0; column < columns; ++column) {
      std::copy_n(&line[column * width], width, &transpose[(column * rows + row) * width]);
    }
  }
  return load(slot, std::span(transpose).subspan(first % rows * width, count * width));
}

const void* Stage::load(const std::string& slot, std::span<const uint8_t> host_bytes) {
  void* memory = buffer(slot, std::ssize(host_bytes));
  machine_.copy(memory, host_bytes.data(), std::ssize(host_bytes));
  return memory;
}

std::span<const uint8_t> Stage::fetch(const void* data, int64_t bytes) {
  if (!machine_.is_host()) {
    transfer_.resize(std::max<size_t>(transfer_.size(), bytes));
    machine_.copy(transfer_.data(), data, bytes);
    data = transfer_.data();
  }
  return {static_cast<const uint8_t*>(data), static_cast<size_t>(bytes)};
}

void Stage::emit(const void* data, int64_t bytes) {
  sink_(fetch(data, bytes));
  written_(bytes);
}

void Stage::write_tensor(const File& file, const StoredTensor& tensor, bool transposed,
                         const std::function<void()>& produce) {
  if (tensor.bytes == 0) return;
  std::vector<uint8_t> held;
  if (transposed) {
    require(tensor.bytes <= kMostBytes, "it is too large to transpose within the memory limit");
    held.reserve(tensor.bytes);
  }
  int64_t done = 0;
  sink_ = [&](std::span<const uint8_t> piece) {
    if (transposed) {
      held.insert(held.end(), piece.begin(), piece.end());
    } else {
      file.write(tensor.offset + done, piece);
    }
    done += std::ssize(piece);
  };
  produce();
  if (done != tensor.bytes) {
    fail(ISOBIT_INTERNAL_ERROR, "wrote ", done, " of its ", tensor.bytes, " bytes");
  }
  if (transposed) write_from_transpose(file, tensor, held);
}

void Stage::write_tensor(const File& file, const StoredTensor& tensor, const Tensor& value) {
  if (std::ssize(value.bytes) != tensor.bytes) {
    fail(ISOBIT_INTERNAL_ERROR, "made ", value.bytes.size(), " of its ", tensor.bytes, " bytes");
  }
  file.write(tensor.offset, value.bytes);
  written_(tensor.bytes);
}

void Stage::copy_tensor(const File& file, const StoredTensor& tensor, const SourceTensor& source) {
  file.copy_from(tensor.offset, source.shard->file, source.offset, tensor.bytes);
  written_(tensor.bytes);
}

}  // namespace isobit::tools
