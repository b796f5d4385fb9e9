// ggml gives most of these functions no way to fail, so they throw, as its own back ends do.
#include "buffer.h"

#include <map>

#include "device.h"
#include "weights.h"

namespace isobit::ggml {
namespace {

struct Buffer {
  Device& device;
  Memory memory;
  std::map<const void*, CellOrder> orders;

  static Buffer& of(ggml_backend_buffer_t handle) { return *static_cast<Buffer*>(handle->context); }

  void copy(void* to, const void* from, size_t bytes) const {
    memory_copy(device.context, to, from, bytes, device.stream.get());
  }
  void fill(void* to, uint8_t value, size_t bytes) const {
    memory_fill(device.context, to, value, bytes, device.stream.get());
  }
};

void require_plain(const ggml_tensor* tensor) {
  if (is_packed(tensor)) {
    throw std::runtime_error(std::string("isobit: ") + tensor->name +
                             " is a packed weight, which can only be set whole");
  }
}

template <class Visit>
void for_each_cell(const ggml_tensor* view, size_t offset, size_t bytes, const Visit& visit) {
  const ggml_tensor* owner = owner_of(view);
  const size_t start = bytes_of(view) - bytes_of(owner) + offset;
  for (size_t cell = start / owner->nb[1]; cell * owner->nb[1] < start + bytes; ++cell) visit(cell);
}

void note_write(const ggml_tensor* view, size_t offset, size_t bytes) {
  if (CellOrder* order = cell_order_of(view)) {
    for_each_cell(view, offset, bytes, [&](int64_t cell) { order->write(cell); });
  }
}

void note_read(Device& device, const ggml_tensor* view, size_t offset, size_t bytes) {
  CellOrder* order = cell_order_of(view);
  if (order == nullptr || !order->holds_keys) return;
  bool in_order = true;
  for_each_cell(view, offset, bytes, [&](int64_t cell) {
    in_order = order->read_in_order(cell, owner_of(view)->ne[1]) && in_order;
  });
  if (!in_order) {
    device.report(
        "a saved state has its cells out of order, which restoring it cannot undo; use --swa-full, "
        "and --no-kv-unified with --parallel");
  }
}

void set_weight(const Buffer& buffer, ggml_tensor* tensor, const void* data) {
  const Device& device = buffer.device;
  const Memory staged(device.context, device.is_cpu() ? 0 : ggml_nbytes(tensor));
  buffer.copy(staged.get(), data, staged.size());
  pack(device.context, tensor, device.is_cpu() ? data : staged.get(), tensor->data,
       device.stream.get());
  device.stream.wait();
}

void set_tensor(ggml_backend_buffer_t handle, ggml_tensor* tensor, const void* data, size_t offset,
                size_t bytes) {
  if (is_packed(tensor) && tensor->view_src == nullptr && bytes == ggml_nbytes(tensor)) {
    return set_weight(Buffer::of(handle), tensor, data);
  }
  require_plain(tensor);
  Buffer::of(handle).copy(bytes_of(tensor) + offset, data, bytes);
  note_write(tensor, offset, bytes);
}

void get_tensor(ggml_backend_buffer_t handle, const ggml_tensor* tensor, void* data, size_t offset,
                size_t bytes) {
  require_plain(tensor);
  const Buffer& buffer = Buffer::of(handle);
  buffer.copy(data, bytes_of(tensor) + offset, bytes);
  note_read(buffer.device, tensor, offset, bytes);
}

bool copy_tensor(ggml_backend_buffer_t handle, const ggml_tensor* from, ggml_tensor* to) {
  const Buffer& buffer = Buffer::of(handle);
  if (device_holding(from) != &buffer.device.handle || is_packed(from) || is_packed(to))
    return false;
  const size_t bytes = ggml_nbytes(from);
  buffer.copy(to->data, from->data, bytes);
  if (CellOrder* order = cell_order_of(to); order != nullptr && order == cell_order_of(from)) {
    order->copy(first_cell_of(to), first_cell_of(from), bytes / owner_of(to)->nb[1]);
  } else {
    note_read(buffer.device, from, 0, bytes);
    note_write(to, 0, bytes);
  }
  return true;
}

const ggml_backend_buffer_i kBufferInterface = {
    .free_buffer = [](ggml_backend_buffer_t handle) { delete &Buffer::of(handle); },
    .get_base = [](ggml_backend_buffer_t handle) { return Buffer::of(handle).memory.get(); },
    .memset_tensor =
        [](ggml_backend_buffer_t handle, ggml_tensor* tensor, uint8_t value, size_t offset,
           size_t bytes) {
          require_plain(tensor);
          Buffer::of(handle).fill(bytes_of(tensor) + offset, value, bytes);
          note_change(tensor);
        },
    .set_tensor = set_tensor,
    .get_tensor = get_tensor,
    .cpy_tensor = copy_tensor,
    .clear =
        [](ggml_backend_buffer_t handle, uint8_t value) {
          Buffer& buffer = Buffer::of(handle);
          buffer.fill(buffer.memory.get(), value, buffer.memory.size());
          buffer.orders.clear();
        },
    .reset = [](ggml_backend_buffer_t handle) { Buffer::of(handle).orders.clear(); },
};

ggml_backend_buffer_t allocate_buffer(ggml_backend_buffer_type_t type, size_t bytes) {
  Device& device = Device::of(type->device);
  try {
    auto* buffer = new Buffer{device, Memory(device.context, bytes)};
    return ggml_backend_buffer_init(type, kBufferInterface, buffer, bytes);
  } catch (const std::exception& error) {
    GGML_LOG_ERROR("isobit: %s: %s\n", device.name.c_str(), error.what());
    return nullptr;
  }
}

bool is_packed_type(ggml_backend_buffer_type_t type) {
  return type == &Device::of(type->device).packed;
}

const char* name_of_type(ggml_backend_buffer_type_t type) {
  const Device& device = Device::of(type->device);
  return (is_packed_type(type) ? device.packed_name : device.name).c_str();
}

// ggml requires at least the size of its own layout.
size_t allocated_bytes(ggml_backend_buffer_type_t type, const ggml_tensor* tensor) {
  const isobit_linear_weight* weight = is_packed_type(type) ? describe_weight(tensor) : nullptr;
  return std::max<size_t>(ggml_nbytes(tensor),
                          weight != nullptr ? linear_packed_bytes(*weight) : 0);
}

}  // namespace

ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device) {
  return {.iface = {.get_name = name_of_type,
                    .alloc_buffer = allocate_buffer,
                    .get_alignment = [](ggml_backend_buffer_type_t) { return size_t{128}; },
                    .get_alloc_size = allocated_bytes},
          .device = device};
}

ggml_backend_dev_t device_holding(const ggml_tensor* tensor) {
  const ggml_backend_buffer* buffer = owner_of(tensor)->buffer;
  const bool is_ours = buffer != nullptr && buffer->buft->iface.get_name == name_of_type;
  return is_ours ? buffer->buft->device : nullptr;
}

bool is_packed(const ggml_tensor* tensor) {
  const ggml_tensor* owner = owner_of(tensor);
  return device_holding(owner) != nullptr && is_packed_type(owner->buffer->buft) &&
         describe_weight(owner) != nullptr;
}

CellOrder* cell_order_of(const ggml_tensor* view) {
  if (device_holding(view) == nullptr) return nullptr;
  auto& orders = Buffer::of(owner_of(view)->buffer).orders;
  const auto found = orders.find(owner_of(view)->data);
  return found != orders.end() ? &found->second : nullptr;
}

CellOrder* keep_cell_order(const ggml_tensor* view) {
  const ggml_tensor* owner = owner_of(view);
  if (owner->buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE) return nullptr;
  return &Buffer::of(owner->buffer)
              .orders.try_emplace(owner->data, ggml_nrows(owner))
              .first->second;
}

}  // namespace isobit::ggml
