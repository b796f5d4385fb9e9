#include "stand_in/bundle.h"

#include <elf.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "stand_in/refusal.h"

namespace isobit::stand_in {
namespace {

// The compiler's output in this very process is trusted, as it is by the real runtime. The
// compiler does not say how long a bundle is.
template <class T>
T take(const char*& cursor) {
  T value;
  std::memcpy(&value, cursor, sizeof value);
  cursor += sizeof value;
  return value;
}

std::string_view find_code_object(const char* bundle, const std::string& target) {
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  if (std::string_view(bundle, kMagic.size()) != kMagic) {
    refuse(hipErrorInvalidImage, "the machine code is compressed, or is not in clang's bundle");
  }
  const char* cursor = bundle + kMagic.size();
  for (auto entries = take<uint64_t>(cursor); entries > 0; --entries) {
    const auto offset = take<uint64_t>(cursor);
    const auto bytes = take<uint64_t>(cursor);
    const auto id_bytes = take<uint64_t>(cursor);
    if (std::string_view(cursor, id_bytes).ends_with("-" + target)) return {bundle + offset, bytes};
    cursor += id_bytes;
  }
  refuse(hipErrorNoBinaryForGpu, "the program has no machine code for ", target);
}

nlohmann::json read_metadata(std::string_view code_object) {
  constexpr uint32_t kMetadataNote = 32;
  const char* elf = code_object.data();
  const auto padded = [](uint32_t bytes) { return (bytes + 3) & ~3U; };
  const char* cursor = elf;
  const auto header = take<Elf64_Ehdr>(cursor);
  cursor = elf + header.e_phoff;
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment = take<Elf64_Phdr>(cursor);
    if (segment.p_type != PT_NOTE) continue;
    for (const char* at = elf + segment.p_offset; at < elf + segment.p_offset + segment.p_filesz;) {
      const auto note = take<Elf64_Nhdr>(at);
      at += padded(note.n_namesz);
      if (note.n_type == kMetadataNote) return nlohmann::json::from_msgpack(at, at + note.n_descsz);
      at += padded(note.n_descsz);
    }
  }
  refuse(hipErrorInvalidImage, "a code object has no metadata");
}

std::map<std::string, Kernel> read_kernels(std::string_view code_object) {
  std::map<std::string, Kernel> kernels;
  const nlohmann::json metadata = read_metadata(code_object);
  for (const nlohmann::json& entry : metadata.at("amdhsa.kernels")) {
    Kernel kernel{.name = entry.at(".name"),
                  .code_object = code_object,
                  .argument_bytes = entry.at(".kernarg_segment_size"),
                  .static_shared_bytes = entry.at(".group_segment_fixed_size"),
                  .max_threads = entry.at(".max_flat_workgroup_size")};
    for (const nlohmann::json& argument : entry.at(".args")) {
      kernel.arguments.push_back(
          {argument.at(".value_kind"), argument.at(".offset"), argument.at(".size")});
    }
    kernels[kernel.name] = kernel;
  }
  return kernels;
}

}  // namespace

const Kernel& Bundle::kernel(const std::string& target, const std::string& name) {
  if (!by_target_.contains(target)) {
    by_target_.emplace(target, read_kernels(find_code_object(start_, target)));
  }
  const std::map<std::string, Kernel>& kernels = by_target_.at(target);
  if (!kernels.contains(name)) {
    refuse(hipErrorInvalidDeviceFunction, "the code for ", target, " has no kernel ", name);
  }
  return kernels.at(name);
}

}  // namespace isobit::stand_in
