// The isobit command: its arguments and its exit codes.
#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <iostream>
#include <new>

#include "cli/commands.h"

namespace isobit::cli {
namespace {

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", isobit_version());
    app_.require_subcommand(0, 1);
    app_.footer("Exit codes: 0 success, 1 mismatch, 2 any other error.");
    add_info();
    add_dequantize();
    add_quantize();
    add_inspect();
    add_run();
    add_conform();
    add_compare();
    add_bench();
    add_tune();
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kSuccess : kFailure;
    }
    if (action_) return action_();
    std::cerr << app_.help();
    return kFailure;
  }

 private:
  // A subcommand that computes, and so takes a back end and a device.
  template <class Options>
  CLI::App* add(const char* name, const char* summary, int (*action)(const Target&, const Options&),
                const Options& options, const char* device_help = "The GPU's index") {
    CLI::App* command = app_.add_subcommand(name, summary);
    command->callback([=, this, &options] {
      action_ = [=, this, &options] { return action(target_, options); };
    });
    const char* group = "Where to compute";
    command->add_option("--backend", target_.backend, "auto takes the GPU if there is one")
        ->check(CLI::IsMember({"auto", "gpu", "cpu", "sim32", "sim64"}))
        ->group(group);
    command->add_option("--device", target_.device, device_help)->type_name("N")->group(group);
    command->add_option("--tuning", target_.tuning_file, "A file from 'isobit tune'")->group(group);
    command->add_option("--threads", target_.threads, "The most CPU threads; 0 for every core")
        ->group(group);
    command->add_option("--seed", target_.seed, "Of the simulator's thread order")->group(group);
    return command;
  }

  void add_info() {
    CLI::App* command =
        add("info", "Show the devices, the build and the tuning table in use", info, info_);
    command->add_flag("--json", info_.json, "Print JSON");
  }

  template <class Options>
  static void add_reading_options(CLI::App* command, Options& options) {
    command
        ->add_option("--gptq-zeros", options.gptq_zeros,
                     "How GPTQ zero points are stored, whatever the config says")
        ->check(CLI::IsMember({"v1", "v1-gptqmodel", "v2"}));
    command
        ->add_option("--assume-harmless", options.harmless,
                     "Pass over this unknown setting, header entry or tensor; may be repeated")
        ->allow_extra_args(false);
  }

  void add_dequantize() {
    CLI::App* command =
        add("dequantize", "Turn a quantized checkpoint into a plain one", dequantize, dequantize_);
    command->add_option("IN", dequantize_.input, "A checkpoint folder or a safetensors file")
        ->required();
    command->add_option("-o,--output", dequantize_.output, "The folder to create")->required();
    command->add_option("--dtype", dequantize_.dtype, "By default, the type before quantizing")
        ->check(CLI::IsMember({"f32", "f16", "bf16"}));
    add_reading_options(command, dequantize_);
    command->add_flag("--force", dequantize_.force, "Replace an earlier output");
  }

  void add_quantize() {
    CLI::App* command =
        add("quantize", "Turn a plain checkpoint into a bitsandbytes one", quantize, quantize_);
    command->add_option("IN", quantize_.input, "A checkpoint folder or a safetensors file")
        ->required();
    command->add_option("-o,--output", quantize_.output, "The folder to create")->required();
    command->add_option("--type", quantize_.type, "The 4-bit format")
        ->required()
        ->check(CLI::IsMember({"nf4", "fp4"}));
    command->add_option("--block-size", quantize_.block_size,
                        "Weights for each scale: a power of two from 32 to 4096, by default 64");
    command->add_flag("--nested", quantize_.nested, "Quantize the scales too");
    command
        ->add_option("--skip", quantize_.skip,
                     "Leave layers alone that match this shell pattern; may be repeated")
        ->allow_extra_args(false);
    command->add_flag("--force", quantize_.force, "Replace an earlier output");
  }

  void add_inspect() {
    CLI::App* command =
        app_.add_subcommand("inspect", "Print a checkpoint's tensors, formats and places as JSON");
    command->callback([this] { action_ = [this] { return inspect(inspect_); }; });
    command->add_option("IN", inspect_.input, "A checkpoint folder or a safetensors file")
        ->required();
    add_reading_options(command, inspect_);
    command->add_flag("--decode", inspect_.decode,
                      "Instead, write the plain bytes of each tensor named on standard input");
  }

  void add_run() {
    CLI::App* command = add("run", "Run one operator on the tensors of a case file", run, run_);
    command->add_option("CASE", run_.input, "A safetensors file")->required();
    command->add_option("-o,--output", run_.output, "The safetensors file to write")->required();
    command->add_option("--variant", run_.variant, "Use this kernel variant");
  }

  void add_conform() {
    CLI::App* command = add("conform", "Check this device against the release's digests", conform,
                            conform_, "The GPU's index, or all");
    command->add_option("--filter", conform_.filter, "An operator, or a shell pattern over cases");
    command->add_option("--report", conform_.report, "Write a JSON report");
    command->add_flag("--no-guards", conform_.no_guards, "Exact buffers, for a memory checker");
    command->add_flag("--list", conform_.list, "Only name the cases")->excludes("--report");
    command->add_option("--dump", conform_.dump, "Only write the cases' inputs to this folder")
        ->excludes("--report");
    command->add_option("--skip", conform_.skips, "Record these cases as skipped; may be repeated")
        ->type_name("PATTERN REASON")
        ->allow_extra_args(false)
        ->excludes("--list", "--dump");
  }

  void add_compare() {
    CLI::App* command = app_.add_subcommand("compare", "Compare conformance reports");
    command->callback([this] { action_ = [this] { return compare(compare_); }; });
    command->add_option("REPORT", compare_.reports, "Two or more reports")->required();
    command->add_flag("--strict", compare_.strict,
                      "Also require whole reports of separate runs on hardware");
  }

  void add_bench() {
    CLI::App* command = add("bench", "Time the operators", bench, bench_);
    command->add_option("--filter", bench_.filter,
                        "An operator, or a shell pattern over workloads");
    command->add_option("--variant", bench_.variant, "Use this kernel variant");
    command
        ->add_option_function<std::string>(
            "--json", [this](const std::string& file) { bench_.json = file.empty() ? "-" : file; },
            "Write JSON to a file, or without one to standard output")
        ->expected(0, 1);
    command->add_flag("--quick", bench_.quick, "A few workloads only");
    command->add_flag("--list", bench_.list, "Only name the workloads");
  }

  void add_tune() {
    CLI::App* command = add("tune", "Time the variants and write a tuning file", tune, tune_);
    command->add_option("--filter", tune_.filter, "An operator, or a shell pattern over workloads");
    command->add_option("-o,--output", tune_.output, "By default, ARCHITECTURE.tuning");
  }

  CLI::App app_{"LLM inference kernels with the same bits on every GPU and on the CPU", "isobit"};
  std::function<int()> action_;
  Target target_;
  InfoOptions info_;
  DequantizeOptions dequantize_;
  QuantizeOptions quantize_;
  InspectOptions inspect_;
  RunOptions run_;
  ConformOptions conform_;
  CompareOptions compare_;
  BenchOptions bench_;
  TuneOptions tune_;
};

}  // namespace
}  // namespace isobit::cli

int main(int argc, char** argv) {
  try {
    const int code = isobit::cli::Parser().execute(argc, argv);
    if (std::cout.flush()) return code;
    std::cerr << "isobit: cannot write to standard output\n";
  } catch (const std::bad_alloc&) {
    std::cerr << "isobit: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "isobit: " << error.what() << '\n';
  }
  return isobit::cli::kFailure;
}
