#include "harness/frame.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace isobit::tools {
namespace {

constexpr int64_t kGuardBytes = 256;
constexpr uint8_t kGuard = 0xfd;

int64_t misalignment(const Case& given) {
  const int64_t bytes = given.integer("misalign", 0);
  require(bytes >= 0 && bytes < 256, "attribute 'misalign' is ", bytes, ", not from 0 to 255");
  return bytes;
}

void forbid_access(const Machine& machine, const uint8_t* start, int64_t bytes) {
  if (machine.is_host()) ASAN_POISON_MEMORY_REGION(start, bytes);
}

bool guard_is_intact(Machine& machine, const uint8_t* start, int64_t bytes) {
  std::vector<uint8_t> copy(bytes);
  if (machine.is_host()) ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  machine.copy(copy.data(), start, bytes);
  forbid_access(machine, start, bytes);
  return std::ranges::count(copy, kGuard) == bytes;
}

}  // namespace

Frame::Frame(const Context& context, const Case& given, Guards guards)
    : context_(context),
      given_(given),
      machine_(machine_of(*context.get())),
      front_guard_((guards == Guards::kOn ? kGuardBytes : 0) + misalignment(given)),
      back_guard_(guards == Guards::kOn ? kGuardBytes : 0) {}

void* Frame::add(const std::string& name, Role role, const std::string& type, const Shape& shape) {
  const int64_t bytes = byte_count(type, shape);
  const std::shared_ptr<uint8_t> memory = machine_.allocate(front_guard_ + bytes + back_guard_);
  uint8_t* data = memory.get() + front_guard_;
  machine_.fill(memory.get(), kGuard, front_guard_ + bytes + back_guard_);
  forbid_access(machine_, memory.get(), front_guard_);
  forbid_access(machine_, data + bytes, back_guard_);
  buffers_.push_back({name, role, type, shape, bytes, memory, data});
  return data;
}

void* Frame::add_input(const std::string& name, const Tensor& tensor) {
  void* data = add(name, Role::kInput, tensor.type, tensor.shape);
  machine_.copy(data, tensor.bytes.data(), buffers_.back().bytes);
  if (given_.has_tensor(name) && &tensor == &given_.tensor(name)) buffers_.back().initial = &tensor;
  return data;
}

void* Frame::in_out(const std::string& name, const Tensor& initial) {
  void* data = add(name, Role::kOutput, initial.type, initial.shape);
  machine_.copy(data, initial.bytes.data(), buffers_.back().bytes);
  buffers_.back().initial = &initial;
  return data;
}

void* Frame::workspace(int64_t bytes) { return add("workspace", Role::kWorkspace, "U8", {bytes}); }

void* Frame::storage(const std::string& name, int64_t bytes) {
  return add(name, Role::kStorage, "U8", {bytes});
}

void Frame::reset(uint8_t poison) {
  for (const Buffer& buffer : buffers_) {
    if (buffer.role != Role::kOutput && buffer.role != Role::kWorkspace) continue;
    if (buffer.initial != nullptr) {
      machine_.copy(buffer.data, buffer.initial->bytes.data(), buffer.bytes);
    } else {
      machine_.fill(buffer.data, poison, buffer.bytes);
    }
  }
}

Tensors Frame::outputs() const {
  Tensors tensors;
  for (const Buffer& buffer : buffers_) {
    if (buffer.role != Role::kOutput) continue;
    Tensor& tensor = tensors[buffer.name] = Tensor::make(buffer.type, buffer.shape);
    machine_.copy(tensor.bytes.data(), buffer.data, buffer.bytes);
  }
  return tensors;
}

// In pieces that stay in the cache: the tuner compares gigabytes.
bool Frame::holds(const Buffer& buffer, const Tensor& tensor) const {
  constexpr int64_t kPiece = 8 << 20;
  if (std::ssize(tensor.bytes) != buffer.bytes) return false;
  std::vector<uint8_t> piece(std::min(kPiece, buffer.bytes));
  for (int64_t done = 0; done < buffer.bytes; done += kPiece) {
    const int64_t bytes = std::min(kPiece, buffer.bytes - done);
    machine_.copy(piece.data(), buffer.data + done, bytes);
    if (std::memcmp(piece.data(), tensor.bytes.data() + done, bytes) != 0) return false;
  }
  return true;
}

bool Frame::outputs_equal(const Tensors& expected) const {
  return std::ranges::all_of(buffers_, [&](const Buffer& buffer) {
    return buffer.role != Role::kOutput || holds(buffer, expected.at(buffer.name));
  });
}

void Frame::check_untouched() const {
  for (const Buffer& buffer : buffers_) {
    if (!guard_is_intact(machine_, buffer.memory.get(), front_guard_)) {
      fail(ISOBIT_DEVICE_ERROR, "the guard bytes before '", buffer.name, "' were overwritten");
    }
    if (!guard_is_intact(machine_, buffer.data + buffer.bytes, back_guard_)) {
      fail(ISOBIT_DEVICE_ERROR, "the guard bytes after '", buffer.name, "' were overwritten");
    }
    if (buffer.role == Role::kInput && buffer.initial != nullptr &&
        !holds(buffer, *buffer.initial)) {
      fail(ISOBIT_DEVICE_ERROR, "the input '", buffer.name, "' was overwritten");
    }
  }
}

int64_t Frame::total_bytes() const {
  int64_t total = 0;
  for (const Buffer& buffer : buffers_) total += buffer.bytes;
  return total;
}

}  // namespace isobit::tools
