#include "checkpoint/stage.h"

#include <algorithm>
#include <utility>

#include "numerics/indexing.h"
#include "runtime/context.h"

namespace isobit::tools {
namespace {

// For all the slots together.
constexpr int64_t kMostBytes = 400 << 20;
// A band of rows is written in as many runs as it has columns, so bands are tall.
constexpr int64_t kBandBytes = 24 << 20;

// Columns [first, last) of a matrix, as rows. Small squares keep both sides in the cache.
template <class Bits>
void transpose_columns(const uint8_t* from, int64_t rows, int64_t columns, int64_t first,
                       int64_t last, uint8_t* to) {
  constexpr int64_t kSide = 8;
  for (int64_t top = 0; top < rows; top += kSide) {
    const int64_t bottom = std::min(rows, top + kSide);
    for (int64_t column = first; column < last; ++column) {
      for (int64_t row = top; row < bottom; ++row) {
        store_unaligned(to, (column - first) * rows + row,
                        load_unaligned<Bits>(from, row * columns + column));
      }
    }
  }
}

}  // namespace

Stage::Stage(const Context& context, std::function<void(int64_t)> written)
    : context_(context), machine_(machine_of(*context.get())), written_(std::move(written)) {}

void Stage::account(int64_t more_bytes) {
  require(more_bytes <= kMostBytes - held_bytes_,
          "its rows are too long to convert within the memory limit");
  held_bytes_ += more_bytes;
}

// A GPU's context has no threads.
ThreadPool& Stage::threads() {
  if (machine_.is_host()) return *context_.get()->threads;
  if (!own_threads_) own_threads_ = std::make_unique<ThreadPool>(0);
  return *own_threads_;
}

uint8_t* Stage::host_buffer(const std::string& slot, int64_t bytes) {
  std::vector<uint8_t>& held = host_slots_[slot];
  const int64_t needed = bytes + 2 * kPadding;
  if (needed > std::ssize(held)) {
    account(needed - std::ssize(held));
    held = std::vector<uint8_t>();
    held.resize(needed);
  }
  // Aligned, so that no vector spans two lines of the cache.
  return held.data() + -reinterpret_cast<uintptr_t>(held.data()) % kPadding;
}

uint8_t* Stage::read(const std::string& slot, const SourceTensor& tensor, int64_t offset,
                     int64_t bytes) {
  if (offset + bytes > tensor.bytes) {
    fail(ISOBIT_INTERNAL_ERROR, "a read passes the end of ", tensor.name);
  }
  uint8_t* memory = host_buffer(slot, bytes);
  tensor.shard->file.read(tensor.offset + offset, {memory, static_cast<size_t>(bytes)});
  return memory;
}

void* Stage::buffer(const std::string& slot, int64_t bytes) {
  Slot& held = slots_[slot];
  if (bytes > held.bytes) {
    account(bytes - held.bytes);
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

void Stage::emit(const void* data, int64_t bytes) { emit(fetch(data, bytes)); }

void Stage::emit(Bytes host_bytes) {
  Target& target = *target_;
  (*target.sink)(target.done, host_bytes);
  target.done += std::ssize(host_bytes);
}

void Stage::emit_transposed(const Shape& shape, int64_t element_bytes, const Producer& produce) {
  Target& target = *target_;
  const int64_t rows = shape[0];
  const int64_t columns = shape[1];
  const int64_t row_bytes = columns * element_bytes;
  const int64_t band_rows = std::clamp<int64_t>(kBandBytes / row_bytes, 1, rows);
  const int64_t strip_columns = std::max<int64_t>(1, kPieceElements / 4 / band_rows);
  uint8_t* band = host_buffer("band", band_rows * row_bytes);
  uint8_t* strip =
      host_buffer("strip", std::min(strip_columns, columns) * band_rows * element_bytes);
  const auto transpose =
      element_bytes == 2 ? transpose_columns<uint16_t> : transpose_columns<uint32_t>;

  const auto flush = [&](int64_t top, int64_t height) {
    const int64_t run = height * element_bytes;
    for (int64_t left = 0; left < columns; left += strip_columns) {
      const int64_t width = std::min(strip_columns, columns - left);
      threads().for_each_range(width, 32, [&](int64_t begin, int64_t end) {
        transpose(band, height, columns, left + begin, left + end, strip + begin * run);
      });
      const int64_t joined = height == rows ? width : 1;
      for (int64_t line = 0; line < width; line += joined) {
        (*target.sink)(target.done + ((left + line) * rows + top) * element_bytes,
                       {strip + line * run, static_cast<size_t>(joined * run)});
      }
    }
  };
  const Sink gather = [&](int64_t offset, Bytes piece) {
    while (!piece.empty()) {
      const int64_t top = offset / row_bytes / band_rows * band_rows;
      const int64_t height = std::min(band_rows, rows - top);
      const int64_t filled = offset - top * row_bytes;
      const int64_t bytes = std::min(std::ssize(piece), height * row_bytes - filled);
      std::copy_n(piece.data(), bytes, band + filled);
      if (filled + bytes == height * row_bytes) flush(top, height);
      piece = piece.subspan(bytes);
      offset += bytes;
    }
  };
  collect(rows * row_bytes, gather, produce);
  target.done += rows * row_bytes;
}

void Stage::collect(int64_t bytes, const Sink& sink, const Producer& produce) {
  if (bytes == 0) return;
  Target* const outer = target_;
  // What the sink emits goes to the tensor that was being written before.
  Target target{};
  const Sink checked = [&](int64_t offset, Bytes piece) {
    if (offset + std::ssize(piece) > bytes) fail(ISOBIT_INTERNAL_ERROR, "a write passes its end");
    target_ = outer;
    sink(offset, piece);
    target_ = &target;
  };
  target.sink = &checked;
  target_ = &target;
  produce();
  target_ = outer;
  if (target.done != bytes) {
    fail(ISOBIT_INTERNAL_ERROR, "wrote ", target.done, " of its ", bytes, " bytes");
  }
}

void Stage::write_tensor(const File& file, const StoredTensor& tensor, const Producer& produce) {
  const Sink write = [&](int64_t offset, Bytes piece) {
    file.write(tensor.offset + offset, piece);
    written_(std::ssize(piece));
  };
  collect(tensor.bytes, write, produce);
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
