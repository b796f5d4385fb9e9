#include "base/error.h"
#include "cli/commands.h"
#include "files/located.h"
#include "files/staged_output.h"
#include "harness/case_file.h"
#include "harness/execute.h"

namespace isobit::cli {

int run(const Target& target, const RunOptions& options) {
  const tools::Case given = tools::read_case(options.input);
  std::error_code absent;
  require(!std::filesystem::equivalent(options.input, options.output, absent), "the output ",
          options.output, " is the case file itself");
  tools::check_writable(options.output,
                        tools::tensor_file("an output of 'isobit run'", R"("output_of")"));
  const Context context = open_context(target);
  const tools::Tensors outputs = tools::located(
      options.input, [&] { return tools::execute(context, given, options.variant); });
  tools::write_outputs(options.output, given.text("op"), outputs);
  return kSuccess;
}

}  // namespace isobit::cli
