#include "device.h"

#include "backend.h"
#include "buffer.h"
#include "settings.h"
#include "support.h"

namespace isobit::ggml {
namespace {

void get_memory(ggml_backend_dev_t handle, size_t* free, size_t* total) {
  int64_t free_bytes = 0;
  int64_t total_bytes = 0;
  if (isobit_memory_info(Device::of(handle).context.get(), &free_bytes, &total_bytes) !=
      ISOBIT_OK) {
    GGML_LOG_WARN("isobit: %s\n", isobit_last_error());
  }
  *free = free_bytes;
  *total = total_bytes;
}

// llama.cpp puts layers on GPUs alone, and on an integrated one only if there is no other.
enum ggml_backend_dev_type get_type(ggml_backend_dev_t handle) {
  return Device::of(handle).is_cpu() ? GGML_BACKEND_DEVICE_TYPE_IGPU : GGML_BACKEND_DEVICE_TYPE_GPU;
}

void get_properties(ggml_backend_dev_t handle, ggml_backend_dev_props* properties) {
  *properties = {.name = ggml_backend_dev_name(handle),
                 .description = ggml_backend_dev_description(handle),
                 .type = get_type(handle)};
  get_memory(handle, &properties->memory_free, &properties->memory_total);
}

const ggml_backend_device_i kDeviceInterface = {
    .get_name = [](ggml_backend_dev_t handle) { return Device::of(handle).name.c_str(); },
    .get_description =
        [](ggml_backend_dev_t handle) { return Device::of(handle).context.info().device_name; },
    .get_memory = get_memory,
    .get_type = get_type,
    .get_props = get_properties,
    .init_backend = [](ggml_backend_dev_t handle,
                       const char*) { return make_backend(Device::of(handle)); },
    .get_buffer_type = [](ggml_backend_dev_t handle) { return &Device::of(handle).plain; },
    .supports_op = [](ggml_backend_dev_t handle,
                      const ggml_tensor* node) { return claims(Device::of(handle), node); },
    .supports_buft = [](ggml_backend_dev_t handle,
                        ggml_backend_buffer_type_t type) { return type->device == handle; },
    .offload_op =
        [](ggml_backend_dev_t handle, const ggml_tensor* node) {
          return claims_from_host(Device::of(handle), node);
        },
};

}  // namespace

Device::Device(isobit_backend backend, int32_t index, ggml_backend_reg_t registry)
    : name(backend == ISOBIT_BACKEND_CPU ? "isobit-cpu" : "isobit" + std::to_string(index)),
      packed_name(name + "-packed"),
      context({.backend = backend, .device = index}),
      stream(context),
      handle{kDeviceInterface, registry, this},
      plain(make_buffer_type(&handle)),
      packed(make_buffer_type(&handle)),
      backend_(backend),
      index_(index) {}

Context Device::make_context(int64_t threads) const {
  const Settings& asked = settings();
  if (!asked.error.empty()) throw std::invalid_argument(asked.error);
  const bool is_tuned = !is_cpu() && !asked.tuning_file.empty();
  Context made({.backend = backend_,
                .device = index_,
                .cpu_threads = threads,
                .tuning_file = is_tuned ? asked.tuning_file.c_str() : nullptr,
                .integer_route = asked.integer_route ? 1 : 0});
  if (const char* warnings = made.info().tuning_warnings; *warnings != '\0') {
    GGML_LOG_WARN("isobit: %s\n", warnings);
  }
  return made;
}

void Device::report(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (!reported_.insert(cause).second) return;
  if (settings().strict) {
    GGML_LOG_ERROR("isobit: %s\n", cause.c_str());
  } else {
    GGML_LOG_WARN("isobit: %s. Logits may differ between machines and batches.\n", cause.c_str());
  }
}

void Device::check_reports() {
  const std::scoped_lock lock(mutex_);
  if (settings().strict && !reported_.empty()) {
    throw std::runtime_error("ISOBIT_GGML_STRICT stopped " + name + ": " + *reported_.begin());
  }
}

void Device::forget_reports() {
  const std::scoped_lock lock(mutex_);
  reported_.clear();
}

}  // namespace isobit::ggml
