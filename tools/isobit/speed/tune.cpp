#include "speed/tune.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "base/error.h"
#include "runtime/tuning/file.h"
#include "speed/timing.h"

namespace isobit::bench {
namespace {

constexpr double kSecondsPerVariant = 0.02;

using Pair = std::pair<std::string, std::string>;

struct Score {
  double log_sum = 0;
  int workloads = 0;
  bool launched = false;  // Rather than falling back to another variant every time.

  [[nodiscard]] double microseconds() const { return 1e6 * std::exp(log_sum / workloads); }
};

struct Scores {
  std::map<Pair, std::map<std::string, Score>> by_class;  // By operator and shape class.
  std::set<Pair> rejected;                                // Operator and variant.
};

void time_variants(const Context& context, const tools::Workload& workload, Scores& scores,
                   std::ostream& log) {
  Rotation rotation(context, workload);
  tools::BoundCase& first = rotation.first();
  const std::string& op = first.frame().given().text("op");
  const std::vector<Launch> generic = first.run("generic");
  require(!generic.empty(), workload.recipe.name, " launches no kernel");
  const tools::Tensors reference = first.frame().outputs();
  const std::string shape_class(generic.front().shape_class);
  log << workload.recipe.name << " (" << shape_class << ")\n";

  for (const std::string& variant : tools::compiled_variants(context, op)) {
    const std::vector<Launch> launches = first.run(variant);
    if (!first.frame().outputs_equal(reference)) {
      scores.rejected.insert({op, variant});
      log << "    REJECTED  " << variant << ": "
          << tools::first_difference(first.frame().outputs(), reference) << '\n';
      continue;
    }
    rotation.record(tools::with_variant(context, op, variant));
    const double seconds = rotation.median(kSecondsPerVariant);
    const bool launched = std::ranges::count(launches, variant, &Launch::variant) > 0;
    Score& score = scores.by_class[{op, shape_class}][variant];
    score = {score.log_sum + std::log(seconds), score.workloads + 1, score.launched || launched};
    if (!launched) continue;
    log << std::fixed << std::setprecision(2) << std::setw(12) << seconds * 1e6 << " us  "
        << variant << '\n'
        << std::flush;
  }
  first.frame().check_untouched();
}

std::string tuning_file(const isobit_context_info& info, const Scores& scores) {
  std::ostringstream file;
  file << tuning::kFileMagic << ' ' << tuning::kFileVersion << '\n'
       << "device " << info.architecture << ' ' << info.device_name << '\n'
       << std::fixed << std::setprecision(2);
  for (const auto& [key, variants] : scores.by_class) {
    std::multimap<double, std::string> ranking;
    for (const auto& [variant, score] : variants) {
      if (score.launched && !scores.rejected.contains({key.first, variant})) {
        ranking.emplace(score.microseconds(), variant);
      }
    }
    if (ranking.empty()) continue;
    const std::string row = concat(" ", info.architecture, " ", key.first, " ", key.second, " ");
    file << "\nuse" << row << ranking.begin()->second << '\n';
    for (const auto& [time, variant] : ranking)
      file << "timed" << row << variant << ' ' << time << '\n';
  }
  return file.str();
}

}  // namespace

TuneResult tune(const Context& context, const std::vector<tools::Workload>& workloads,
                std::ostream& log) {
  Scores scores;
  for (const tools::Workload& workload : workloads) time_variants(context, workload, scores, log);
  return {tuning_file(context.info(), scores), static_cast<int>(scores.rejected.size())};
}

}  // namespace isobit::bench
