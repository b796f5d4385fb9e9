#include "stand_in/gpus.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "conformance/stand_in_name.h"
#include "stand_in/executor.h"
#include "stand_in/refusal.h"

namespace isobit::stand_in {
namespace {

constexpr int kMaxThreads = 1024;

bool is_blank(const char* text) { return text == nullptr || *text == '\0'; }

const char* setting(const char* name, const char* meaning) {
  const char* value = std::getenv(name);
  if (is_blank(value)) refuse(hipErrorNotInitialized, "set ", name, " to ", meaning);
  return value;
}

const isobit_executor_info& load_executor() {
  const char* path = setting("ISOBIT_STAND_IN_EXECUTOR", "the path of an executor");
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const void* symbol = library == nullptr ? nullptr : dlsym(library, "isobit_executor");
  if (symbol == nullptr) refuse(hipErrorNotInitialized, "cannot load the executor: ", dlerror());
  const auto& info = *static_cast<const isobit_executor_info*>(symbol);
  if (info.interface_version != ISOBIT_EXECUTOR_INTERFACE) {
    refuse(hipErrorNotInitialized, path, " has interface version ", info.interface_version,
           "; this release has ", ISOBIT_EXECUTOR_INTERFACE);
  }
  if (is_blank(info.name) || is_blank(info.version) || info.run == nullptr) {
    refuse(hipErrorNotInitialized, path, " lacks a name, a version or a function to run");
  }
  return info;
}

const isobit_executor_info& executor() {
  static const isobit_executor_info& loaded = load_executor();
  return loaded;
}

std::vector<Gpu> read_gpus() {
  std::istringstream list(setting("ISOBIT_STAND_IN_GPUS", "targets, such as gfx942,gfx1100"));
  std::vector<Gpu> found;
  for (std::string target; std::getline(list, target, ',');) found.emplace_back(target);
  executor();
  return found;
}

// Hidden arguments that are not named here are zero: offsets, remainders and unused services.
std::vector<char> argument_segment(const Kernel& kernel, dim3 grid, dim3 block,
                                   size_t dynamic_shared_bytes, void** values) {
  const std::map<std::string, uint64_t> hidden{
      {"hidden_block_count_x", grid.x}, {"hidden_group_size_x", block.x},
      {"hidden_block_count_y", grid.y}, {"hidden_group_size_y", block.y},
      {"hidden_block_count_z", grid.z}, {"hidden_group_size_z", block.z},
      {"hidden_grid_dims", 3},          {"hidden_dynamic_lds_size", dynamic_shared_bytes}};
  std::vector<char> segment(kernel.argument_bytes);
  for (const Argument& argument : kernel.arguments) {
    if (!argument.kind.starts_with("hidden_")) {
      std::memcpy(&segment.at(argument.offset), *values++, argument.bytes);
    } else if (hidden.contains(argument.kind)) {
      std::memcpy(&segment.at(argument.offset), &hidden.at(argument.kind), argument.bytes);
    }
  }
  return segment;
}

}  // namespace

Gpu::Gpu(const std::string& full_target)
    : full_target_(full_target), target_(full_target.substr(0, full_target.find(':'))) {
  if (!target_.starts_with("gfx") || target_.find(' ') != std::string::npos) {
    refuse(hipErrorNotInitialized, "ISOBIT_STAND_IN_GPUS holds '", full_target,
           "', which is not a target such as gfx942");
  }
}

uint64_t Gpu::shared_limit() const { return (target_ == "gfx950" ? 160 : 64) << 10; }

hipDeviceProp_t Gpu::properties() const {
  hipDeviceProp_t properties{};
  std::string name(kNamePrefix);
  name.append(target_).append(kBeforeExecutor).append(executor().name);
  name.append(" ").append(executor().version);
  name.copy(properties.name, sizeof properties.name - 1);
  full_target_.copy(properties.gcnArchName, sizeof properties.gcnArchName - 1);
  properties.warpSize = target_.starts_with("gfx1") ? 32 : 64;
  // Few, so that small cases wrap round a persistent grid.
  properties.multiProcessorCount = 4;
  properties.maxThreadsPerBlock = kMaxThreads;
  properties.sharedMemPerBlock = shared_limit();
  return properties;
}

void Gpu::check_limits(const Kernel& kernel, dim3 grid, dim3 block, uint64_t shared_bytes) const {
  for (const auto& [blocks, threads] :
       {std::pair{grid.x, block.x}, {grid.y, block.y}, {grid.z, block.z}}) {
    // A dispatch packet counts each axis in threads, in 32 bits.
    const uint64_t extent = uint64_t{blocks} * threads;
    if (extent == 0 || extent > UINT32_MAX || threads > kMaxThreads) {
      refuse(hipErrorInvalidConfiguration, "an axis has ", blocks, " blocks of ", threads,
             " threads");
    }
  }
  if (const uint32_t threads = block.x * block.y * block.z; threads > kernel.max_threads) {
    refuse(hipErrorInvalidConfiguration, "a block has ", threads,
           " threads, but the kernel was compiled for at most ", kernel.max_threads);
  }
  if (shared_bytes > shared_limit()) {
    refuse(hipErrorInvalidValue, "a block has ", shared_bytes, " bytes of shared memory, but ",
           target_, " has ", shared_limit());
  }
}

void Gpu::launch(const Kernel& kernel, dim3 grid, dim3 block, size_t dynamic_shared_bytes,
                 void** values) const {
  const uint64_t shared_bytes = kernel.static_shared_bytes + dynamic_shared_bytes;
  check_limits(kernel, grid, block, shared_bytes);
  const std::vector<char> segment =
      argument_segment(kernel, grid, block, dynamic_shared_bytes, values);
  const isobit_executor_launch launch{.struct_size = sizeof launch,
                                      .target = target_.c_str(),
                                      .code_object = kernel.code_object.data(),
                                      .code_object_bytes = kernel.code_object.size(),
                                      .kernel = kernel.name.c_str(),
                                      .grid = {grid.x, grid.y, grid.z},
                                      .block = {block.x, block.y, block.z},
                                      .shared_bytes = shared_bytes,
                                      .arguments = segment.data(),
                                      .argument_bytes = segment.size()};
  if (const char* fault = executor().run(&launch)) {
    refuse(hipErrorLaunchFailure, executor().name, " failed: ", fault);
  }
}

const std::vector<Gpu>& gpus() {
  static const std::vector<Gpu> all = read_gpus();
  return all;
}

}  // namespace isobit::stand_in
