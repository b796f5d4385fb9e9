// The interpreter as an executor of the stand-in runtime. See docs/emulation.md.
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "interpreter/dispatch.h"

namespace isobit::interpreter {
namespace {

void note_launch(const char* kernel) {
  const char* path = std::getenv("ISOBIT_INTERPRETER_LAUNCHES");
  if (path == nullptr) return;
  FILE* file = std::fopen(path, "a");
  if (file == nullptr) fail("cannot write to ", path);
  std::fprintf(file, "%s\n", kernel);
  if (std::fclose(file) != 0) fail("cannot write to ", path);
}

const char* interpret(const isobit_executor_launch* launch) {
  static std::map<const void*, CodeObject> loaded;
  static std::string message;
  // The caller's thread may flush subnormals, or round in another way.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  message.clear();
  try {
    const std::string_view elf(static_cast<const char*>(launch->code_object),
                               launch->code_object_bytes);
    const auto found = loaded.try_emplace(elf.data(), elf, generation_of(launch->target)).first;
    dispatch(found->second, *launch);
    note_launch(launch->kernel);
  } catch (const std::exception& fault) {
    message = std::string(fault.what()) + " in " + launch->kernel;
  }
  std::fesetenv(&callers);
  return message.empty() ? nullptr : message.c_str();
}

}  // namespace
}  // namespace isobit::interpreter

const isobit_executor_info isobit_executor{ISOBIT_EXECUTOR_INTERFACE, "isobit-interpreter", "1",
                                           isobit::interpreter::interpret};
