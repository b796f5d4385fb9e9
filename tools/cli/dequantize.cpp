#include "checkpoint/dequantize.h"

#include <sys/resource.h>
#include <unistd.h>

#include <iomanip>
#include <iostream>

#include "cli/commands.h"
#include "numerics/indexing.h"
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
    std::cerr << concat("\rdequantizing: ", percent, "% of ", ceil_div(total, 1'000'000), " MB");
  }

 private:
  int64_t shown_ = -1;
};

void warn(const std::string& message) { std::cerr << "isobit: " << message << '\n'; }

// Every shard stays open, and some checkpoints have more than the usual limit of 1024.
void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

tools::DequantizeSummary convert(const Context& context, tools::DequantizeRequest request) {
  ProgressLine line;
  if (isatty(STDERR_FILENO) != 0) {
    request.progress = [&](int64_t done, int64_t total) { line.update(done, total); };
  }
  return tools::dequantize_checkpoint(context, request);
}

}  // namespace

int dequantize(const Target& target, const DequantizeOptions& options) {
  raise_open_file_limit();
  const tools::DequantizeSummary summary = convert(
      open_context(target), {.input = options.input,
                             .output = options.output,
                             .dtype = tools::dtype_of(options.dtype),
                             .replace = options.force,
                             .formats = {tools::gptq_format_named(options.gptq_zeros), warn}});
  std::cout << "wrote " << options.output << ": " << summary.converted << " tensors dequantized, "
            << summary.copied << " copied, " << std::fixed << std::setprecision(1)
            << static_cast<double>(summary.bytes) * 1e-6 << " MB\n";
  return kSuccess;
}

}  // namespace isobit::cli
