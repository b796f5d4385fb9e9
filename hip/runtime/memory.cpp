#include "isobit/memory.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>

#include "platform/copy.h"
#include "platform/gpu_graphs.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

constexpr size_t kMemoryAlignment = 256;

// Free pages leave out the file cache, which the system gives up when it is asked for more.
platform::MemoryAmounts host_memory_amounts() {
  const int64_t page = sysconf(_SC_PAGESIZE);
  platform::MemoryAmounts amounts{sysconf(_SC_AVPHYS_PAGES) * page, sysconf(_SC_PHYS_PAGES) * page};
  std::ifstream lines("/proc/meminfo");
  std::string name;
  for (int64_t kilobytes = 0; lines >> name >> kilobytes;) {
    if (name == "MemAvailable:") amounts.free = kilobytes * 1024;
    lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return amounts;
}

void require_apart(const void* to, const void* from, int64_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(to);
  const auto second = reinterpret_cast<uintptr_t>(from);
  require((first < second ? second - first : first - second) >= static_cast<uintptr_t>(bytes),
          "to overlaps from");
}

// Runs `on_gpu` or `on_host`. The first takes the device as `auto`, so that a host-only build,
// which lacks the functions that it calls, never compiles it.
template <class OnGpu, class OnHost>
void on_device(const isobit_context* context, const OnGpu& on_gpu, const OnHost& on_host) {
  require_usable(context);
  if (context->device.backend != ISOBIT_BACKEND_GPU) {
    on_host();
  } else if constexpr (ISOBIT_HAS_GPU) {
    on_gpu(context->device);
  }
}

[[noreturn]] void refuse_graphs() { fail(ISOBIT_UNSUPPORTED, "only a GPU has graphs"); }

}  // namespace
}  // namespace isobit

isobit_status isobit_memory_info(const isobit_context* context, int64_t* free_bytes,
                                 int64_t* total_bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(free_bytes, "free_bytes");
    require_pointer(total_bytes, "total_bytes");
    platform::MemoryAmounts amounts;
    on_device(
        context, [&](const auto& device) { amounts = platform::gpu_memory_amounts(device); },
        [&] { amounts = host_memory_amounts(); });
    *free_bytes = amounts.free;
    *total_bytes = amounts.total;
  });
}

isobit_status isobit_memory_allocate(const isobit_context* context, int64_t bytes, void** memory) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require(memory != nullptr, "memory is null");
    *memory = nullptr;
    require_usable(context);
    require_size(bytes, "bytes");
    if (bytes == 0) return;
    on_device(
        context, [&](const auto& device) { *memory = platform::allocate_on_gpu(device, bytes); },
        [&] {
          if (posix_memalign(memory, kMemoryAlignment, bytes) != 0) {
            fail(ISOBIT_OUT_OF_MEMORY, "allocating ", bytes, " bytes: out of memory");
          }
        });
  });
}

isobit_status isobit_memory_free(const isobit_context* context, void* memory) {
  using namespace isobit;
  return guarded(__func__, [&] {
    on_device(
        context, [&](const auto& device) { platform::free_on_gpu(device, memory); },
        [&] { std::free(memory); });
  });
}

isobit_status isobit_memory_copy(const isobit_context* context, void* to, const void* from,
                                 int64_t bytes, isobit_stream stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_usable(context);
    require_size(bytes, "bytes");
    if (bytes == 0) return;
    require_pointer(to, "to");
    require_pointer(from, "from");
    require_apart(to, from, bytes);
    copy_and_wait(context->device, to, from, bytes, stream);
  });
}

isobit_status isobit_memory_fill(const isobit_context* context, void* to, int32_t value,
                                 int64_t bytes, isobit_stream stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_usable(context);
    require_size(bytes, "bytes");
    require_within(value, 0, 255, "value");
    if (bytes == 0) return;
    require_pointer(to, "to");
    on_device(
        context,
        [&](const auto& device) { platform::fill_and_wait(device, to, value, bytes, stream); },
        [&] { std::memset(to, value, bytes); });
  });
}

isobit_status isobit_stream_create(const isobit_context* context, isobit_stream* stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require(stream != nullptr, "stream is null");
    *stream = nullptr;
    on_device(
        context, [&](const auto& device) { *stream = platform::create_stream(device); }, [] {});
  });
}

isobit_status isobit_stream_destroy(const isobit_context* context, isobit_stream stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    on_device(
        context,
        [&](const auto& device) {
          if (stream != nullptr) platform::destroy_stream(device, stream);
        },
        [] {});
  });
}

isobit_status isobit_stream_wait(const isobit_context* context, isobit_stream stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    on_device(
        context, [&](const auto& device) { platform::wait_for_stream(device, stream); }, [] {});
  });
}

isobit_status isobit_graph_begin(const isobit_context* context, isobit_stream stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    on_device(
        context,
        [&](const auto& device) {
          require_pointer(stream, "stream");
          platform::begin_capture(device, stream);
        },
        refuse_graphs);
  });
}

isobit_status isobit_graph_end(const isobit_context* context, isobit_stream stream,
                               isobit_graph** graph) {
  using namespace isobit;
  return guarded(__func__, [&] {
    if (graph != nullptr) *graph = nullptr;
    on_device(
        context,
        [&](const auto& device) {
          void* made = platform::end_capture(device, stream);
          if (graph == nullptr) platform::destroy_graph(device, made);
          require(graph != nullptr, "graph is null");
          *graph = static_cast<isobit_graph*>(made);
        },
        refuse_graphs);
  });
}

isobit_status isobit_graph_launch(const isobit_context* context, isobit_graph* graph,
                                  isobit_stream stream) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(graph, "graph");
    on_device(
        context, [&](const auto& device) { platform::launch_graph(device, graph, stream); },
        refuse_graphs);
  });
}

isobit_status isobit_graph_destroy(const isobit_context* context, isobit_graph* graph) {
  using namespace isobit;
  return guarded(__func__, [&] {
    if (graph == nullptr) return;
    on_device(
        context, [&](const auto& device) { platform::destroy_graph(device, graph); },
        refuse_graphs);
  });
}
