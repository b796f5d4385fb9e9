// The sections and symbols of a 64-bit little-endian ELF file in memory.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace isobit::tools {

// These fail if they pass the end.
std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size);

template <class T>
T read_at(std::string_view bytes, uint64_t offset) {
  T value;
  slice(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

struct ElfPart {
  std::string_view name;
  std::string_view bytes;  // Empty for what takes no room in the file.
  uint64_t address = 0;
  uint64_t size = 0;
};

struct ElfSection : ElfPart {
  Elf64_Shdr header;
};

std::vector<ElfSection> elf_sections(std::string_view file);

// The functions and objects that a linked file defines.
std::vector<ElfPart> elf_symbols(std::string_view file);

}  // namespace isobit::tools
