#include "backend.h"

#include "runner.h"
#include "support.h"

namespace isobit::ggml {
namespace {

Runner& runner_of(ggml_backend_t backend) { return *static_cast<Runner*>(backend->context); }

ggml_status compute(ggml_backend_t backend, ggml_cgraph* graph) {
  try {
    runner_of(backend).run(graph);
    return GGML_STATUS_SUCCESS;
  } catch (const std::exception& error) {
    GGML_LOG_ERROR("isobit: %s\n", error.what());
    return GGML_STATUS_FAILED;
  }
}

void free_backend(ggml_backend_t backend) {
  Queue& queue = runner_of(backend).queue();
  // A fault of that work has nobody left to hear of it.
  isobit_stream_wait(queue.context().get(), queue.stream());
  delete &runner_of(backend);
  delete backend;
}

// ggml offers each tensor that passes between back ends here first, and copies it if we decline.
bool watch_copy(ggml_backend_t /*from*/, ggml_backend_t to, const ggml_tensor* tensor,
                ggml_tensor* /*copy*/) {
  inspect_import(Device::of(to->device), tensor);
  return false;
}

const ggml_backend_i kBackendInterface = {
    .get_name = [](ggml_backend_t backend) { return ggml_backend_dev_name(backend->device); },
    .free = free_backend,
    .cpy_tensor_async = watch_copy,
    .synchronize = [](ggml_backend_t backend) { runner_of(backend).queue().wait(); },
    .graph_compute = compute,
};

}  // namespace

ggml_backend_t make_backend(Device& device) {
  static ggml_guid guid = {0x9b, 0x41, 0x0e, 0x6d, 0x27, 0xc3, 0x4f, 0x58,
                           0xa1, 0x7a, 0x33, 0xd0, 0x85, 0x1c, 0xe9, 0x62};
  try {
    // llama.cpp tries other placements first, with its log turned down.
    device.forget_reports();
    return new ggml_backend{&guid, kBackendInterface, &device.handle, new Runner(device)};
  } catch (const std::exception& error) {
    GGML_LOG_ERROR("isobit: %s: %s\n", device.name.c_str(), error.what());
    return nullptr;
  }
}

void set_threads(ggml_backend_t backend, int threads) {
  runner_of(backend).queue().set_threads(std::max(threads, 1));
}

}  // namespace isobit::ggml
