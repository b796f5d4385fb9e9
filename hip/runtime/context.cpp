#include "runtime/context.h"

#include <sys/utsname.h>

#include "base/arguments.h"
#include "base/error.h"
#include "config.h"
#include "cpu/target.h"
#include "platform/gpu.h"

namespace isobit {
namespace {

Device host_cpu() {
  utsname host{};
  uname(&host);
  Device device;
  device.name = concat("CPU (", host.machine, ", ", simd::name_of(simd::current_target()), ")");
  device.architecture = host.machine;
  return device;
}

Device simulator(isobit_backend backend) {
  if (!simulator_is_linked) {
    fail(
        ISOBIT_NO_DEVICE,
        "options.backend asks for the simulator, which only the isobit command and the tests have");
  }
  const bool wide = backend == ISOBIT_BACKEND_SIM64;
  Device device;
  device.backend = backend;
  device.wave_size = wide ? 64 : 32;
  device.name = concat("simulator, waves of ", device.wave_size);
  device.architecture = wide ? "gfx942" : "sm_90";
  // Few and unequal, so that small cases wrap round a persistent grid, each in its own way.
  device.multiprocessors = wide ? 3 : 5;
  return device;
}

Device open_device(isobit_backend backend, int index) {
  require(backend >= ISOBIT_BACKEND_AUTO && backend <= ISOBIT_BACKEND_SIM64, "options.backend is ",
          backend, ", which is not a back end");
  require(index >= 0, "options.device is ", index, "; it must not be negative");
  if (backend == ISOBIT_BACKEND_GPU ||
      (backend == ISOBIT_BACKEND_AUTO && platform::gpu_count() > 0)) {
    return platform::open_gpu(index);
  }
  if (index != 0) {
    fail(ISOBIT_NO_DEVICE, "options.device is ", index, ", but ",
         backend == ISOBIT_BACKEND_AUTO ? "no GPU was found" : "this back end has only device 0");
  }
  return backend >= ISOBIT_BACKEND_SIM32 ? simulator(backend) : host_cpu();
}

std::unique_ptr<isobit_context> create(const isobit_context_options& options) {
  require(options.cpu_threads >= 0, "options.cpu_threads is ", options.cpu_threads,
          "; it must not be negative");
  require_within(options.integer_route, 0, 1, "options.integer_route");
  require(options.reserved == 0, "options.reserved must be zero");
  auto context = std::make_unique<isobit_context>();
  context->integer_route = options.integer_route != 0;
  context->device = open_device(options.backend, options.device);
  context->tuning = tuning::Tuning(context->device);
  if (options.tuning_file != nullptr) {
    context->tuning.apply(tuning::read_file(options.tuning_file), options.tuning_file);
  }
  const bool on_cpu = context->device.backend == ISOBIT_BACKEND_CPU;
  context->threads = std::make_shared<ThreadPool>(on_cpu ? options.cpu_threads : 1);
  return context;
}

}  // namespace
}  // namespace isobit

const char* isobit_version() { return ISOBIT_VERSION; }

isobit_status isobit_gpu_count(int32_t* count) {
  return isobit::guarded(__func__, [&] {
    isobit::require_pointer(count, "count");
    *count = isobit::platform::gpu_count();
  });
}

isobit_status isobit_context_create(const isobit_context_options* options,
                                    isobit_context** context) {
  return isobit::guarded(__func__, [&] {
    isobit::require(context != nullptr, "context is null");
    *context = nullptr;
    *context =
        isobit::create(options == nullptr
                           ? isobit_context_options{}
                           : isobit::read_struct(options, "options",
                                                 offsetof(isobit_context_options, integer_route)))
            .release();
  });
}

void isobit_context_destroy(isobit_context* context) { delete context; }

isobit_status isobit_context_get_info(const isobit_context* context, isobit_context_info* info) {
  return isobit::guarded(__func__, [&] {
    isobit::require_pointer(context, "context");
    isobit::require_pointer(info, "info");
    isobit::require(info->struct_size >= sizeof *info, "info.struct_size is ", info->struct_size,
                    "; set it to the size of the struct (", sizeof *info, ")");
    info->backend = context->device.backend;
    info->device = context->device.index;
    info->cpu_threads = context->threads->size();
    info->device_name = context->device.name.c_str();
    info->architecture = context->device.architecture.c_str();
    info->tuning = context->tuning.origin().c_str();
    info->tuning_warnings = context->tuning.warnings().c_str();
  });
}
