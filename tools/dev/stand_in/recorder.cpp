// An executor that computes nothing. It appends a line of JSON for each launch to the file that
// ISOBIT_RECORDER_FILE names, if any.
#include <cxxabi.h>
#include <elf.h>

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <memory>
#include <span>

#include "stand_in/executor.h"

namespace {

void write_extents(std::ostream& out, const uint32_t (&extents)[3]) {
  out << '[' << extents[0] << ", " << extents[1] << ", " << extents[2] << ']';
}

const char* record(const isobit_executor_launch* launch) {
  const char* path = std::getenv("ISOBIT_RECORDER_FILE");
  if (path == nullptr) return nullptr;
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(launch->kernel, nullptr, nullptr, nullptr), std::free);
  // The low byte of the flags is the number of the processor that the code is for.
  const uint32_t processor = static_cast<const Elf64_Ehdr*>(launch->code_object)->e_flags & 0xff;

  std::ofstream out(path, std::ios::app);
  out << R"({"target": )" << std::quoted(launch->target) << R"(, "elf_processor": )" << processor
      << R"(, "kernel": )" << std::quoted(readable ? readable.get() : launch->kernel);
  write_extents(out << R"(, "grid": )", launch->grid);
  write_extents(out << R"(, "block": )", launch->block);
  out << R"(, "shared_bytes": )" << launch->shared_bytes << R"(, "arguments": ")" << std::hex;
  for (const int byte :
       std::span(static_cast<const uint8_t*>(launch->arguments), launch->argument_bytes)) {
    out << (byte >> 4) << (byte & 15);
  }
  out << "\"}\n" << std::flush;
  return out ? nullptr : "cannot write to the file that ISOBIT_RECORDER_FILE names";
}

}  // namespace

const isobit_executor_info isobit_executor{ISOBIT_EXECUTOR_INTERFACE, "recorder", "1", record};
