// A GPU that isobit sees, or the CPU.
#pragma once

#include <array>
#include <mutex>
#include <set>
#include <string>

#include "tensors.h"

namespace isobit::ggml {

// ggml keeps pointers into it, so it stays where it is made until the process ends.
class Device {
 public:
  Device(isobit_backend backend, int32_t index, ggml_backend_reg_t registry);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  static Device& of(ggml_backend_dev_t handle) { return *static_cast<Device*>(handle->context); }

  [[nodiscard]] bool is_cpu() const { return backend_ == ISOBIT_BACKEND_CPU; }
  // For computing, with all of the settings.
  [[nodiscard]] Context make_context(int64_t threads) const;

  // Says that the logits may differ between machines, once for each cause. With the strict
  // setting, every later graph fails too: a saved state does its harm only when it is restored.
  void report(const std::string& cause);
  // Throws if the strict setting has stopped the device.
  void check_reports();
  void forget_reports();

  const std::string name;
  const std::string packed_name;
  const Context context;  // For moving and packing tensors.
  const Stream stream;
  ggml_backend_device handle;
  ggml_backend_buffer_type plain;
  ggml_backend_buffer_type packed;
  std::array<ggml_backend_buffer_type_t, 2> extra_types{&packed, nullptr};

 private:
  isobit_backend backend_;
  int32_t index_;
  std::mutex mutex_;
  std::set<std::string> reported_;
};

}  // namespace isobit::ggml
