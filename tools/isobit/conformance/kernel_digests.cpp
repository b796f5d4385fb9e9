#include "conformance/kernel_digests.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "conformance/elf_file.h"
#include "files/sha256.h"

namespace isobit::tools {
namespace {

using Bytes = std::string_view;
using Kernels = std::vector<KernelDigest>;

std::string digest_of_parts(std::vector<std::string> parts) {
  std::ranges::sort(parts);
  Sha256 hash;
  for (const std::string& part : parts) hash.add(concat(part.size(), " ")).add(part);
  return hash.finish();
}

// A kernel has sections of its own, such as .text.SYMBOL and .nv.shared.SYMBOL.
void add_cubin(Bytes cubin, const std::string& architecture, Kernels& kernels) {
  std::map<Bytes, std::vector<std::string>> own;
  std::vector<std::string> constants;
  for (const ElfSection& section : elf_sections(cubin)) {
    const size_t split = section.name.find("._Z");
    if ((section.header.sh_flags & SHF_ALLOC) != 0 && split != Bytes::npos) {
      own[section.name.substr(split + 1)].push_back(
          concat(section.name.substr(0, split), " ", section.size, " ").append(section.bytes));
    } else if (section.name == ".nv.constant3" || section.name == ".nv.global.init") {
      constants.emplace_back(section.bytes);
    }
  }
  const std::string shared = digest_of_parts(constants);
  for (auto& [symbol, parts] : own) {
    parts.push_back(shared);
    kernels.push_back({architecture, std::string(symbol), digest_of_parts(parts)});
  }
}

// NVIDIA does not document this container. Returns its size.
uint64_t add_fatbin(Bytes fatbin, Kernels& kernels) {
  constexpr uint16_t kCubin = 2;
  require(read_at<uint32_t>(fatbin, 0) == 0xba55ed50, "the machine code is not in a fatbin");
  const auto start = read_at<uint16_t>(fatbin, 6);
  const Bytes entries = slice(fatbin, start, read_at<uint64_t>(fatbin, 8));
  require(start > 0, "a fatbin has no header");
  for (Bytes rest = entries; !rest.empty();) {
    const auto header_bytes = read_at<uint32_t>(rest, 4);
    const Bytes code = slice(rest, header_bytes, read_at<uint64_t>(rest, 8));
    const auto generation = read_at<uint32_t>(rest.substr(0, header_bytes), 28);
    if (read_at<uint16_t>(rest, 0) == kCubin) add_cubin(code, concat("sm_", generation), kernels);
    rest.remove_prefix(header_bytes + code.size());
  }
  return start + entries.size();
}

// A function finds constants and other functions with s_getpc_b64, and then an s_add_u32 of their
// distance. This replaces each distance by what it leads to.
std::string without_distances(const ElfPart& function, const std::vector<ElfPart>& targets) {
  constexpr uint32_t kNotRegisters = 0xff80ff00;
  constexpr uint32_t kGetPc[] = {0xbe801c00, 0xbe801f00, 0xbe804700};  // gfx9, gfx10, later ones.
  constexpr uint32_t kAddLiteral = 0x8000ff00;
  const Bytes bytes = function.bytes;
  const auto opcode = [&](size_t at) { return read_at<uint32_t>(bytes, at) & kNotRegisters; };
  std::string code(bytes);
  for (size_t pc = 4; pc + 8 <= bytes.size(); pc += 4) {
    if (std::ranges::count(kGetPc, opcode(pc - 4)) == 0) continue;
    size_t add = pc;
    while (add < pc + 16 && add + 12 <= bytes.size() && opcode(add) != kAddLiteral) add += 4;
    if (opcode(add) != kAddLiteral) continue;
    const uint64_t address = function.address + pc + read_at<int32_t>(bytes, add + 4);
    const auto target = std::ranges::find_if(
        targets, [&](const ElfPart& part) { return address - part.address < part.size; });
    if (target == targets.end()) continue;
    code.replace(add + 4, 4, 4, '\0');
    code += concat(" ", address - target->address, " ", Sha256().add(target->bytes).finish());
  }
  return code;
}

// A kernel is a function, and a descriptor SYMBOL.kd that holds its float mode among other things.
void add_code_object(Bytes file, const std::string& architecture, Kernels& kernels) {
  constexpr size_t kDistanceToCode = 16;
  std::vector<ElfPart> parts = elf_symbols(file);
  std::map<Bytes, ElfPart> symbols;
  for (const ElfPart& symbol : parts) symbols[symbol.name] = symbol;
  // For constants that have no symbol.
  for (const ElfSection& section : elf_sections(file)) {
    if (section.name == ".rodata") parts.push_back(static_cast<const ElfPart&>(section));
  }
  for (const auto& [name, function] : symbols) {
    const auto found = symbols.find(concat(name, ".kd"));
    if (found == symbols.end()) continue;
    std::string descriptor(slice(found->second.bytes, 0, 64));
    descriptor.erase(kDistanceToCode, 8);
    kernels.push_back({architecture, std::string(name),
                       digest_of_parts({descriptor, without_distances(function, parts)})});
  }
}

// "Bundled Binary File Layout" in clang's guide to its offload bundler. Returns its size.
uint64_t add_bundle(Bytes bundle, Kernels& kernels) {
  constexpr Bytes kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  require(bundle.starts_with(kMagic), "the machine code is compressed, or is not in a bundle");
  uint64_t at = kMagic.size() + 8;
  uint64_t end = at;
  for (auto left = read_at<uint64_t>(bundle, kMagic.size()); left > 0; --left) {
    const auto offset = read_at<uint64_t>(bundle, at);
    const Bytes code = slice(bundle, offset, read_at<uint64_t>(bundle, at + 8));
    const Bytes id = slice(bundle, at + 24, read_at<uint64_t>(bundle, at + 16));
    if (const size_t target = id.find("gfx"); target != Bytes::npos) {
      add_code_object(code, std::string(id.substr(target)), kernels);
    }
    at += 24 + id.size();
    end = std::max({end, at, offset + code.size()});
  }
  return end;
}

}  // namespace

Kernels kernel_digests(Bytes program) {
  Kernels kernels;
  for (const ElfSection& section : elf_sections(program)) {
    const bool nvidia = section.name == ".nv_fatbin";
    if (!nvidia && section.name != ".hip_fatbin") continue;
    // The linker puts one container for each kernel file here, with zeros between them.
    const Bytes all = section.bytes;
    for (size_t at = 0; (at = all.find_first_not_of('\0', at)) != Bytes::npos;) {
      at += nvidia ? add_fatbin(all.substr(at), kernels) : add_bundle(all.substr(at), kernels);
    }
  }
  return kernels;
}

}  // namespace isobit::tools
