#include "speed/bench.h"

#include <benchmark/benchmark.h>

#include <array>
#include <iomanip>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "speed/timing.h"

namespace isobit::bench {
namespace {

constexpr int kNameWidth = 52;

// Prints each median, and passes everything on to the JSON reporter.
class TableReporter final : public benchmark::JSONReporter {
 public:
  explicit TableReporter(std::ostream& table) : table_(table) {
    table_ << std::left << std::setw(kNameWidth) << "workload"
           << "    time us      GB/s  of copy  variant\n";
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    JSONReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (run.aggregate_name != "median") continue;
      table_ << std::left << std::setw(kNameWidth) << run.run_name.function_name << std::right
             << std::fixed << std::setprecision(2) << std::setw(11) << run.GetAdjustedRealTime()
             << std::setprecision(1) << std::setw(10) << run.counters.at("bytes_per_second") * 1e-9
             << std::setw(8) << run.counters.at("share_of_copy_ceiling") * 100 << "%  "
             << run.report_label << '\n'
             << std::flush;
    }
  }

 private:
  std::ostream& table_;
};

// Holds the buffers of one workload at a time, over its repetitions.
class Runner {
 public:
  Runner(const Context& context, const std::string& variant, double ceiling)
      : context_(context), variant_(variant), ceiling_(ceiling) {}

  void measure(benchmark::State& state, const tools::Workload& workload) {
    if (current_ != &workload) prepare(workload);
    double seconds = 0;
    while (state.KeepRunning()) state.SetIterationTime(seconds = rotation_->replay());
    const double rate = static_cast<double>(rotation_->bytes_per_call()) / seconds;
    state.counters["bytes_per_second"] = rate;
    state.counters["share_of_copy_ceiling"] = rate / ceiling_;
    state.SetLabel(launched_);
  }

 private:
  void prepare(const tools::Workload& workload) {
    rotation_.reset();
    rotation_ = std::make_unique<Rotation>(context_, workload);
    current_ = &workload;
    launched_ = tools::own_variant(rotation_->first().run(variant_));
    const std::string& op = rotation_->first().frame().given().text("op");
    rotation_->record(tools::with_variant(context_, op, variant_));
  }

  const Context& context_;
  const std::string& variant_;
  double ceiling_;
  const tools::Workload* current_ = nullptr;
  std::unique_ptr<Rotation> rotation_;
  std::string launched_;
};

}  // namespace

std::string run_benchmarks(const Context& context, const std::vector<tools::Workload>& workloads,
                           const std::string& variant, std::ostream& table) {
  const isobit_context_info info = context.info();
  const double ceiling = copy_ceiling(context);
  table << info.device_name << ": copy ceiling " << std::fixed << std::setprecision(1)
        << ceiling * 1e-9 << " GB/s\n";

  // The JSON's header keeps a pointer to the program's name.
  static std::string program = "isobit";
  int argc = 1;
  std::array<char*, 2> argv{program.data(), nullptr};
  benchmark::Initialize(&argc, argv.data());
  benchmark::AddCustomContext("device", info.device_name);
  benchmark::AddCustomContext("tuning", info.tuning);
  benchmark::AddCustomContext("isobit_version", isobit_version());
  benchmark::AddCustomContext("copy_ceiling_bytes_per_second", std::to_string(ceiling));

  Runner runner(context, variant, ceiling);
  for (const tools::Workload& workload : workloads) {
    benchmark::RegisterBenchmark(workload.recipe.name.c_str(),
                                 [&](benchmark::State& state) { runner.measure(state, workload); })
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(info.backend == ISOBIT_BACKEND_GPU ? 31 : 5)
        ->ReportAggregatesOnly()
        ->Unit(benchmark::kMicrosecond);
  }
  std::ostringstream json;
  TableReporter reporter(table);
  reporter.SetOutputStream(&json);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
  return json.str();
}

}  // namespace isobit::bench
