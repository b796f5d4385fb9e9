// The input is "HEADER\fDATA".
#include "fuzz/input.h"
#include "harness/case_file.h"
#include "harness/execute.h"
#include "support/command.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace isobit;
  static const test::Scratch folder;
  static const Context context({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 1});
  test::store_safetensors(folder / "case", {reinterpret_cast<const char*>(data), size});
  test::expect_success_or_refusal(
      [] { tools::execute(context, tools::read_case(folder / "case")); });
  return 0;
}
