// The input is "CONFIG\fINDEX\fHEADER\fDATA".
#include "checkpoint/dequantize.h"
#include "checkpoint/listing.h"
#include "checkpoint/quantize.h"
#include "fuzz/input.h"
#include "support/command.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace isobit;
  static const test::Scratch input;
  static const test::Scratch output;
  static const Context context({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 1});
  std::string_view text(reinterpret_cast<const char*>(data), size);
  test::store(input / "config.json", test::take_section(text));
  test::store(input / "model.safetensors.index.json", test::take_section(text));
  test::store_safetensors(input / "a.safetensors", text);
  const tools::RewriteRequest request{input.path(), output / "out", true};
  test::expect_success_or_refusal([&] { tools::dequantize_checkpoint(context, request); });
  test::expect_success_or_refusal(
      [&] { tools::quantize_checkpoint(context, request, {.nested = true}); });
  test::expect_success_or_refusal([&] {
    const tools::Checkpoint checkpoint(input.path());
    tools::dump_json(tools::list_tensors(checkpoint, tools::find_layers(checkpoint)));
  });
  return 0;
}
