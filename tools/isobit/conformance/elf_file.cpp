#include "conformance/elf_file.h"

#include "base/error.h"

namespace isobit::tools {
namespace {

std::string_view name_at(std::string_view names, uint64_t offset) {
  return slice(names, offset, names.find('\0', offset) - offset);
}

}  // namespace

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  require(offset <= bytes.size() && size <= bytes.size() - offset, "the machine code is cut short");
  return bytes.substr(offset, size);
}

std::vector<ElfSection> elf_sections(std::string_view file) {
  require(file.starts_with(ELFMAG), "the machine code is compressed, or is not ELF");
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto header_of = [&](uint64_t index) {
    return read_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto bytes_of = [&](const Elf64_Shdr& section) {
    // NVIDIA has types of its own that take no room either.
    const bool stored = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    return stored ? slice(file, section.sh_offset, section.sh_size) : std::string_view();
  };
  const std::string_view names = bytes_of(header_of(header.e_shstrndx));
  std::vector<ElfSection> sections;
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = header_of(index);
    sections.push_back(
        {{name_at(names, section.sh_name), bytes_of(section), section.sh_addr, section.sh_size},
         section});
  }
  return sections;
}

std::vector<ElfPart> elf_symbols(std::string_view file) {
  const std::vector<ElfSection> sections = elf_sections(file);
  std::vector<ElfPart> symbols;
  for (const ElfSection& table : sections) {
    if (table.header.sh_type != SHT_SYMTAB || table.header.sh_link >= sections.size()) continue;
    for (uint64_t at = 0; at < table.size; at += sizeof(Elf64_Sym)) {
      const auto symbol = read_at<Elf64_Sym>(table.bytes, at);
      if (symbol.st_size == 0 || symbol.st_shndx >= sections.size()) continue;
      const ElfSection& home = sections[symbol.st_shndx];
      if (home.bytes.empty()) continue;
      symbols.push_back({name_at(sections[table.header.sh_link].bytes, symbol.st_name),
                         slice(home.bytes, symbol.st_value - home.header.sh_addr, symbol.st_size),
                         symbol.st_value, symbol.st_size});
    }
  }
  return symbols;
}

}  // namespace isobit::tools
