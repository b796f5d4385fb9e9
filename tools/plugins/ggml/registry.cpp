// What ggml finds when it loads the library.
#include <deque>
#include <string_view>

#include "backend.h"
#include "device.h"

namespace isobit::ggml {
namespace {

// Never destroyed: a GPU's runtime may have shut down before this library's destructors run.
std::deque<Device>& devices_of(ggml_backend_reg_t registry) {
  return *static_cast<std::deque<Device>*>(registry->context);
}

template <class Body>
void or_log(const Body& body) {
  try {
    body();
  } catch (const std::exception& error) {
    GGML_LOG_ERROR("isobit: a device is left out: %s\n", error.what());
  }
}

void open_devices(ggml_backend_reg_t registry) {
  std::deque<Device>& devices = devices_of(registry);
  int32_t gpus = 0;
  or_log([&] { check(isobit_gpu_count(&gpus)); });
  for (int32_t index = 0; index < gpus; ++index) {
    or_log([&] { devices.emplace_back(ISOBIT_BACKEND_GPU, index, registry); });
  }
  or_log([&] { devices.emplace_back(ISOBIT_BACKEND_CPU, 0, registry); });
}

ggml_backend_buffer_type_t* get_extra_types(ggml_backend_dev_t handle) {
  return Device::of(handle).extra_types.data();
}

void* find_function(ggml_backend_reg_t /*registry*/, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "ggml_backend_set_n_threads") return reinterpret_cast<void*>(set_threads);
  if (wanted == "ggml_backend_dev_get_extra_bufts") return reinterpret_cast<void*>(get_extra_types);
  return nullptr;
}

ggml_backend_reg_t make_registry() {
  auto* registry = new ggml_backend_reg{
      .api_version = GGML_BACKEND_API_VERSION,
      .iface = {.get_name = [](ggml_backend_reg_t) { return "isobit"; },
                .get_device_count = [](ggml_backend_reg_t own) { return devices_of(own).size(); },
                .get_device = [](ggml_backend_reg_t own,
                                 size_t index) { return &devices_of(own).at(index).handle; },
                .get_proc_address = find_function},
      .context = new std::deque<Device>};
  open_devices(registry);
  return registry;
}

}  // namespace
}  // namespace isobit::ggml

extern "C" __attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init() {
  static ggml_backend_reg* const registry = isobit::ggml::make_registry();
  return registry;
}
