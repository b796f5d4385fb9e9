#include "cli/commands.h"
#include "core/error.h"
namespace isobit::cli {
int dequantize(const Target&, const DequantizeOptions&) {
  fail(ISOBIT_UNSUPPORTED, "not built yet");
}
}  // namespace isobit::cli
