#include "interpreter/code_object.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

template <class T>
T read_at(std::string_view elf, size_t offset) {
  if (offset > elf.size() || elf.size() - offset < sizeof(T)) fail("the code object is cut short");
  T value;
  std::memcpy(&value, elf.data() + offset, sizeof value);
  return value;
}

// The decoders know this version's syntax. It reads any compiler's code.
std::string disassemble(std::string_view elf) {
  const char* folder = std::getenv("TMPDIR");
  std::string path = std::string(folder != nullptr ? folder : "/tmp") + "/isobit-code-XXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0) fail("cannot create ", path);
  unlink(path.c_str());
  std::string listing;
  bool worked = write(file, elf.data(), elf.size()) == std::ssize(elf);
  const std::string command = "LD_PRELOAD= llvm-objdump-22 -d /dev/fd/" + std::to_string(file);
  // NOLINTNEXTLINE(bugprone-command-processor): nothing in the command comes from outside.
  if (FILE* pipe = popen(command.c_str(), "r")) {
    char piece[1 << 16];
    while (std::feof(pipe) == 0 && std::ferror(pipe) == 0) {
      listing.append(piece, std::fread(piece, 1, sizeof piece, pipe));
    }
    worked &= pclose(pipe) == 0;
  }
  close(file);
  if (!worked || listing.empty()) fail("cannot disassemble a code object with llvm-objdump-22");
  return listing;
}

}  // namespace

CodeObject::CodeObject(std::string_view elf, Generation generation)
    : generation_(generation), listing_(disassemble(elf)) {
  load(elf);
  split_listing();
  steps_.resize(lines_.size());
}

void CodeObject::load(std::string_view elf) {
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  const auto section = [&](size_t index) {
    return read_at<Elf64_Shdr>(elf, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  size_t bytes = 0;
  for (int i = 0; i < header.e_shnum; ++i) {
    bytes = std::max(bytes, section(i).sh_addr + section(i).sh_size);
  }
  constexpr size_t kPage = 4096;
  memory_.resize(bytes + kPage);
  image_ = memory_.data() + -reinterpret_cast<uintptr_t>(memory_.data()) % kPage;

  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr one = section(i);
    if (one.sh_type == SHT_RELA) fail("the code object has relocations");
    if ((one.sh_flags & SHF_ALLOC) != 0 && one.sh_type != SHT_NOBITS) {
      elf.copy(reinterpret_cast<char*>(image_ + one.sh_addr), one.sh_size, one.sh_offset);
    }
    if (one.sh_type != SHT_DYNSYM) continue;
    for (size_t at = 0; at < one.sh_size; at += sizeof(Elf64_Sym)) {
      const auto entry = read_at<Elf64_Sym>(elf, one.sh_offset + at);
      const std::string_view name = elf.substr(section(one.sh_link).sh_offset + entry.st_name);
      symbols_.emplace(name.substr(0, name.find('\0')), entry.st_value);
    }
  }
}

// An instruction's line is a tab, its text, "// ", and its address in hexadecimal.
void CodeObject::split_listing() {
  for (std::string_view rest = listing_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const size_t comment = line.find("// ");
    if (!line.starts_with('\t') || comment == std::string_view::npos) continue;
    const uint64_t offset = std::strtoull(&line[comment + 3], nullptr, 16);
    lines_.push_back({reinterpret_cast<uintptr_t>(image_) + offset,
                      line.substr(1, line.find_last_not_of(' ', comment - 1))});
  }
  lines_.push_back({UINT64_MAX, "s_code_end"});
}

const uint8_t* CodeObject::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) fail("the code object has no symbol ", name);
  return image_ + found->second;
}

size_t CodeObject::position_of(uint64_t address) const {
  const auto found = std::ranges::lower_bound(lines_, address, {}, &Line::address);
  if (found->address != address) fail("a jump leads to no instruction");
  return found - lines_.begin();
}

void CodeObject::run(Wave& wave) {
  size_t at = 0;
  try {
    while (wave.state == Wave::State::kRunning) {
      at = wave.next++;
      Step& step = steps_[at];
      if (!step) step = decode(lines_[at].text, generation_, {*this, lines_[at].address});
      step(wave);
    }
  } catch (const std::exception& fault) {
    fail(std::string(fault.what()).append(", at `").append(lines_[at].text), "`");
  }
}

}  // namespace isobit::interpreter
