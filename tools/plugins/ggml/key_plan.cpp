#include "key_plan.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace isobit::ggml {
namespace {

constexpr uint16_t kHidden = 0xfc00;

bool is_seen(uint16_t entry) { return (entry & 0x7fff) == 0; }

int64_t pages_for(int64_t places) { return (places + kPageSize - 1) / kPageSize; }

// Cells in the order of their writing, which take neighbouring places from `start` on.
struct Run {
  int64_t stream;
  int64_t start;
  std::vector<int32_t> cells;
  std::vector<int32_t> pages;

  [[nodiscard]] int64_t end() const { return start + std::ssize(cells); }
};

// A query sees the `keys` places of a run that come before `end`.
struct Sight {
  int64_t run;
  int64_t end;
  int64_t keys;
};

// Finds the runs of one stream. Queries of one sequence share a run, however they are interleaved.
class RunFinder {
 public:
  RunFinder(const Visibility& given, int64_t stream, std::vector<Run>& runs)
      : given_(given), stream_(stream), runs_(runs) {}

  Sight look(int64_t query) {
    const uint16_t* before = std::exchange(row_, row_of(query));
    query_ = query;
    if (before == nullptr || !follow_last_query(before)) search();
    return sight_;
  }

 private:
  [[nodiscard]] const uint16_t* row_of(int64_t query) const {
    if (given_.mask == nullptr) return nullptr;
    return given_.mask + stream_ * given_.mask_stream_stride + query * given_.mask_query_stride;
  }
  [[nodiscard]] bool sees(int32_t cell) const { return row_ == nullptr || is_seen(row_[cell]); }

  [[nodiscard]] bool is_earlier(int32_t a, int32_t b) const {
    if (given_.stamps == nullptr) return a < b;
    const uint64_t* stamps = given_.stamps + stream_ * given_.stream_cells;
    return std::pair(stamps[a], a) < std::pair(stamps[b], b);
  }

  // The place in its tile of the first of `keys` keys, the last of which is the query's own.
  [[nodiscard]] int64_t first_place(int64_t keys) const {
    if (given_.positions.empty()) return 0;
    const int64_t position = given_.positions[stream_ * given_.queries + query_];
    return std::max<int64_t>(position + 1 - keys, 0) % kPageSize;
  }

  void extend(int64_t index, int32_t cell, int64_t keys) {
    runs_[index].cells.push_back(cell);
    run_ending_at_[cell] = index;
    sight_ = {index, runs_[index].end(), keys};
  }

  // In a prompt, a row is mostly the one before it and the next cell, which is quick to check.
  bool follow_last_query(const uint16_t* before) {
    if (sight_.keys == 0) return false;
    const int32_t last = runs_[sight_.run].cells.back();
    const int32_t cell = last + 1;
    if (cell == given_.cells || before[cell] != kHidden || !sees(cell) || !is_earlier(last, cell) ||
        (sight_.end - sight_.keys) % kPageSize != first_place(sight_.keys + 1) ||
        !std::equal(row_, row_ + cell, before) ||
        !std::equal(row_ + cell + 1, row_ + given_.cells, before + cell + 1)) {
      return false;
    }
    extend(sight_.run, cell, sight_.keys + 1);
    return true;
  }

  // The run that ends at `cell` with `count` cells that the query sees, from `place` on. Else -1.
  [[nodiscard]] int64_t find_run(int32_t cell, int64_t count, int64_t place) const {
    const auto found = run_ending_at_.find(cell);
    if (found == run_ending_at_.end()) return -1;
    const Run& run = runs_[found->second];
    const bool fits = run.cells.back() == cell && std::ssize(run.cells) >= count &&
                      (run.end() - count) % kPageSize == place &&
                      std::all_of(run.cells.end() - count, run.cells.end(),
                                  [&](int32_t each) { return sees(each); });
    return fits ? found->second : -1;
  }

  void list_seen_cells() {
    seen_.clear();
    for (int32_t cell = 0; cell < given_.cells; ++cell) {
      if (sees(cell)) {
        seen_.push_back(cell);
      } else if (row_[cell] != kHidden) {
        throw std::invalid_argument("its mask holds a bias, and not only 0 and -infinity");
      }
    }
  }

  void search() {
    list_seen_cells();
    const int64_t keys = std::ssize(seen_);
    sight_ = {-1, 0, 0};
    if (keys == 0) return;
    const auto earlier = [&](int32_t a, int32_t b) { return is_earlier(a, b); };
    const int64_t place = first_place(keys);
    const auto move_latest_to = [&](int64_t index) {
      std::iter_swap(std::max_element(seen_.begin(), seen_.begin() + index + 1, earlier),
                     seen_.begin() + index);
      return seen_[index];
    };
    const int32_t latest = move_latest_to(keys - 1);
    if (const int64_t run = find_run(latest, keys, place); run >= 0) {
      sight_ = {run, runs_[run].end(), keys};
      return;
    }
    int64_t run = keys > 1 ? find_run(move_latest_to(keys - 2), keys - 1, place) : -1;
    if (run < 0) {
      seen_.pop_back();
      if (!std::ranges::is_sorted(seen_, earlier)) std::ranges::sort(seen_, earlier);
      run = std::ssize(runs_);
      runs_.push_back({stream_, place, seen_});
    }
    extend(run, latest, keys);
  }

  const Visibility& given_;
  int64_t stream_;
  std::vector<Run>& runs_;
  int64_t query_ = 0;
  const uint16_t* row_ = nullptr;
  Sight sight_{-1, 0, 0};
  std::vector<int32_t> seen_;
  std::unordered_map<int32_t, int64_t> run_ending_at_;
};

// A gather gives each cell one slot, so runs that share cells need one each.
void add_gathers(std::span<const Run> runs, int64_t cells, KeyPlan& plan) {
  std::vector<std::vector<int64_t>> passes;
  for (const Run& run : runs) {
    auto pass = std::ranges::find_if(passes, [&](const std::vector<int64_t>& slots) {
      return std::ranges::all_of(run.cells, [&](int32_t cell) { return slots[cell] < 0; });
    });
    if (pass == passes.end()) pass = passes.emplace(pass, cells, -1);
    int64_t slot = run.pages.front() * kPageSize + run.start;
    for (const int32_t cell : run.cells) (*pass)[cell] = slot++;
  }
  for (const std::vector<int64_t>& slots : passes) {
    const auto is_used = [](int64_t slot) { return slot >= 0; };
    const auto first = std::ranges::find_if(slots, is_used);
    const auto end = std::find_if(slots.rbegin(), slots.rend(), is_used).base();
    plan.gathers.push_back(
        {runs.front().stream, first - slots.begin(), end - first, std::ssize(plan.slots)});
    plan.slots.insert(plan.slots.end(), first, end);
  }
}

void gather_runs(std::span<Run> runs, int64_t cells, KeyPlan& plan) {
  for (Run& run : runs) {
    run.pages.resize(pages_for(run.end()));
    for (int32_t& page : run.pages) page = static_cast<int32_t>(plan.pages++);
  }
  while (!runs.empty()) {
    const auto count = std::ranges::count(runs, runs.front().stream, &Run::stream);
    add_gathers(runs.first(count), cells, plan);
    runs = runs.subspan(count);
  }
}

// Gives the runs the cache's own pages, unless a cell's slot is not at its place in a page.
bool leave_in_place(const Visibility& given, std::span<Run> runs, KeyPlan& plan) {
  std::vector<KeyPlan::Span> seen;
  for (Run& run : runs) {
    int64_t place = run.start;
    for (const int32_t cell : run.cells) {
      const int64_t slot = given.first_slot + run.stream * given.stream_cells + cell;
      if (place / kPageSize == std::ssize(run.pages)) run.pages.push_back(slot / kPageSize);
      if (slot != run.pages.back() * kPageSize + place++ % kPageSize) return false;
      if (seen.empty() || seen.back().end != slot) seen.push_back({slot, slot});
      ++seen.back().end;
    }
  }
  plan.seen = std::move(seen);
  return true;
}

// How many queries, from the first, one window serves. It is 0 if none of them needs one.
std::pair<int64_t, int64_t> share_a_window(std::span<const Sight> sights) {
  int64_t window = 0;
  int64_t most_keys = 0;
  int64_t count = 0;
  for (const Sight& sight : sights) {
    const bool is_cut = sight.keys < sight.end;
    if (is_cut && window != 0 && window != sight.keys) break;
    const int64_t needed = is_cut ? sight.keys : window;
    most_keys = std::max(most_keys, sight.keys);
    if (needed != 0 && most_keys > needed) break;
    window = needed;
    ++count;
  }
  return {count, window};
}

void add_call(std::span<const Sight> sights, std::span<const Run> runs, KeyPlan::Call call,
              KeyPlan& plan) {
  std::vector<Sight> lasts;  // Of each sequence.
  call.q_offsets = std::ssize(plan.words);
  for (int32_t query = 0; query < std::ssize(sights); ++query) {
    const Sight& sight = sights[query];
    if (lasts.empty() || lasts.back().run != sight.run || lasts.back().end + 1 != sight.end) {
      plan.words.push_back(query);
      lasts.emplace_back();
    }
    lasts.back() = sight;
    call.columns = std::max(call.columns, pages_for(sight.end));
  }
  plan.words.push_back(static_cast<int32_t>(sights.size()));
  call.sequences = std::ssize(lasts);
  call.kv_lengths = std::ssize(plan.words);
  for (const Sight& last : lasts) plan.words.push_back(static_cast<int32_t>(last.end));
  call.page_table = std::ssize(plan.words);
  for (const Sight& last : lasts) {
    for (int64_t column = 0; column < call.columns; ++column) {
      const bool is_used = column < pages_for(last.end);
      plan.words.push_back(is_used ? runs[last.run].pages[column] : 0);
    }
  }
  plan.calls.push_back(call);
}

}  // namespace

KeyPlan plan_keys(const Visibility& visibility) {
  KeyPlan plan;
  std::vector<Run> runs;
  std::vector<Sight> sights;
  for (int64_t stream = 0; stream < visibility.streams; ++stream) {
    RunFinder finder(visibility, stream, runs);
    for (int64_t query = 0; query < visibility.queries; ++query)
      sights.push_back(finder.look(query));
  }
  plan.in_place = visibility.first_slot >= 0 && leave_in_place(visibility, runs, plan);
  if (!plan.in_place) gather_runs(runs, visibility.cells, plan);
  for (int64_t first = 0; first < std::ssize(sights);) {
    const std::span rest = std::span<const Sight>(sights).subspan(first);
    const auto [count, window] = share_a_window(rest);
    add_call(rest.first(count), runs,
             {.first_query = first, .queries = count, .window = window, .columns = 1}, plan);
    first += count;
  }
  return plan;
}

}  // namespace isobit::ggml
