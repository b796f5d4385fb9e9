#include "checkpoint/dequantize.h"

#include <unistd.h>

#include <iomanip>
#include <iostream>

#include "cli/commands.h"
#include "operators/gptq/adapters.h"

namespace isobit::cli {
namespace {

// One line on a terminal, erased at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_ >= 0) std::cerr << "\r\033[K";
  }

  void update(int64_t done, int64_t total) {
    const int64_t percent = 100 * done / std::max<int64_t>(total, 1);
    if (percent == std::exchange(shown_, percent)) return;
    std::cerr << concat("\rdequantizing: ", percent, "% of ", total / 1'000'000, " MB");
  }

 private:
  int64_t shown_ = -1;
};

tools::DequantizeSummary convert(const Context& context, tools::DequantizeRequest request) {
  ProgressLine line;
  if (isatty(STDERR_FILENO) != 0) {
    request.progress = [&](int64_t done, int64_t total) { line.update(done, total); };
  }
  return tools::dequantize_checkpoint(context, request);
}

}  // namespace

int dequantize(const Target& target, const DequantizeOptions& options) {
  const tools::DequantizeSummary summary =
      convert(open_context(target), {.input = options.input,
                                     .output = options.output,
                                     .dtype = tools::dtype_of(options.dtype),
                                     .replace = options.force,
                                     .formats = {tools::gptq_format_named(options.gptq_zeros)}});
  for (const tools::Path& name : summary.left_out) {
    std::cerr << "isobit: left out " << name.string() << ", another copy of the weights\n";
  }
  std::cout << "wrote " << options.output << ": " << summary.converted << " tensors dequantized, "
            << summary.copied << " copied, " << std::fixed << std::setprecision(1)
            << static_cast<double>(summary.bytes) * 1e-6 << " MB\n";
  return kSuccess;
}

}  // namespace isobit::cli
