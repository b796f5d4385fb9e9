// The subcommands that read a checkpoint.
#include <sys/resource.h>
#include <unistd.h>

#include <iomanip>
#include <iostream>

#include "checkpoint/dequantize.h"
#include "checkpoint/listing.h"
#include "checkpoint/quantize.h"
#include "cli/commands.h"
#include "numerics/indexing.h"
#include "operators/gptq/adapters.h"

namespace isobit::cli {
namespace {

// One line on a terminal, erased at the end.
class ProgressLine {
 public:
  explicit ProgressLine(std::string activity) : activity_(std::move(activity)) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_ >= 0) std::cerr << "\r\033[K";
  }

  void update(int64_t done, int64_t total) {
    const int64_t percent = 100 * done / std::max<int64_t>(total, 1);
    if (percent == std::exchange(shown_, percent)) return;
    std::cerr << concat("\r", activity_, ": ", percent, "% of ", ceil_div(total, 1'000'000), " MB");
  }

 private:
  std::string activity_;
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

// `verb` is the subcommand's name without its last letter.
template <class Options, class Convert>
int rewrite(const Target& target, const Options& options, const std::string& verb,
            const Convert& convert) {
  raise_open_file_limit();
  const Context context = open_context(target);
  tools::RewriteRequest request{options.input, options.output, options.force, warn};
  tools::RewriteSummary summary;
  {
    ProgressLine line(verb + "ing");
    if (isatty(STDERR_FILENO) != 0) {
      request.progress = [&](int64_t done, int64_t total) { line.update(done, total); };
    }
    summary = convert(context, request);
  }
  std::cout << "wrote " << options.output << ": " << summary.converted << " tensors " << verb
            << "ed, " << summary.copied << " copied, " << std::fixed << std::setprecision(1)
            << static_cast<double>(summary.bytes) * 1e-6 << " MB\n";
  return kSuccess;
}

}  // namespace

int dequantize(const Target& target, const DequantizeOptions& options) {
  return rewrite(target, options, "dequantiz", [&](const Context& context, const auto& request) {
    return tools::dequantize_checkpoint(context, request, tools::dtype_of(options.dtype),
                                        tools::gptq_format_named(options.gptq_zeros),
                                        options.harmless);
  });
}

int inspect(const InspectOptions& options) {
  raise_open_file_limit();
  const tools::Checkpoint checkpoint(options.input);
  const tools::Layers layers = tools::find_layers(
      checkpoint, {tools::gptq_format_named(options.gptq_zeros), warn, options.harmless});
  if (options.decode) {
    tools::decode_named(open_context({.backend = "cpu"}), layers, std::cin, std::cout);
  } else {
    std::cout << tools::dump_json(tools::list_tensors(checkpoint, layers));
  }
  return kSuccess;
}

int quantize(const Target& target, const QuantizeOptions& options) {
  return rewrite(target, options, "quantiz", [&](const Context& context, const auto& request) {
    return tools::quantize_checkpoint(context, request,
                                      {options.type == "fp4" ? ISOBIT_LUT_FP4 : ISOBIT_LUT_NF4,
                                       options.block_size, options.nested, options.skip});
  });
}

}  // namespace isobit::cli
