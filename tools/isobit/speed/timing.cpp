#include "speed/timing.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "numerics/indexing.h"
#include "runtime/context.h"

namespace isobit::bench {
namespace {

constexpr int64_t kRotatedBytes = 300'000'000;
constexpr int64_t kMostSets = 64;
constexpr int64_t kFewestCalls = 16;

template <class Measure>
double median_of(const Measure& measure, double seconds_per_sample, double seconds) {
  std::vector<double> samples(
      static_cast<size_t>(std::clamp(seconds / seconds_per_sample, 5., 99.)));
  std::ranges::generate(samples, measure);
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace

Rotation::Rotation(const Context& context, const tools::Workload& workload)
    : given_(workload.recipe.make()) {
  const int64_t set_bytes = sets_.emplace_back(context, given_).frame().total_bytes();
  bytes_ = workload.bytes != 0 ? workload.bytes : set_bytes;
  const int64_t sets =
      std::min(kMostSets, ceil_div(kRotatedBytes, std::max<int64_t>(set_bytes, 1)));
  while (std::ssize(sets_) < sets) sets_.emplace_back(context, given_);
  // The CPU has no launch cost to spread over many calls.
  calls_ = first().frame().machine().is_host() ? sets : ceil_div(kFewestCalls, sets) * sets;
}

void Rotation::record(Context context) {
  const auto kept = std::make_shared<Context>(std::move(context));
  recording_ = first().frame().machine().record([this, kept](isobit_stream stream) {
    for (int64_t call = 0; call < calls_; ++call)
      sets_[call % sets_.size()].invoke()(*kept, stream);
  });
  replay();
}

double Rotation::median(double seconds) {
  return median_of([this] { return replay(); }, recording_->replay(), seconds);
}

double copy_ceiling(const Context& context) {
  tools::Machine& machine = tools::machine_of(*context.get());
  const int64_t bytes = machine.is_host() ? 256 << 20 : 1 << 30;
  const auto from = machine.allocate(bytes);
  const auto to = machine.allocate(bytes);
  // Not zeros, which some memories move faster.
  const tools::Tensor noise = tools::Generator("copy").bytes("U8", {16 << 20});
  for (int64_t at = 0; at < bytes; at += std::ssize(noise.bytes)) {
    machine.copy(from.get() + at, noise.bytes.data(), std::ssize(noise.bytes));
  }
  const int copies = machine.is_host() ? 1 : 8;
  const auto copy = [&](isobit_stream /*stream*/) {
    ThreadPool& threads = *context.get()->threads;
    for (int i = 0; i < copies; ++i) {
      threads.for_each_range(
          bytes, ceil_div(bytes, threads.size()), [&](int64_t begin, int64_t end) {
            machine.copy_on_stream(to.get() + begin, from.get() + begin, end - begin);
          });
    }
  };
  const auto measure = [&] { return machine.time(copy); };
  return 2.0 * static_cast<double>(bytes * copies) / median_of(measure, measure(), 0.1);
}

std::vector<tools::Workload> select_workloads(const Context& context, const std::string& filter,
                                              int uses) {
  require(context.info().backend < ISOBIT_BACKEND_SIM32,
          "a simulator's times say nothing about a GPU; use --backend gpu or cpu");
  std::vector<tools::Workload> selected;
  for (const tools::Adapter& adapter : tools::adapters()) {
    for (tools::Workload& workload : adapter.workloads()) {
      if ((workload.uses & uses) != 0 && tools::matches(filter, workload.recipe.name)) {
        selected.push_back(std::move(workload));
      }
    }
  }
  require(!selected.empty(), "--filter '", filter,
          "' matches no workload; 'isobit bench --list' names them");
  return selected;
}

}  // namespace isobit::bench
