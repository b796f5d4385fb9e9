#include "platform/sim/background.h"

#include <algorithm>
#include <cstring>

#include "platform/sim/simulator.h"

namespace isobit::sim {

void BackgroundCopies::start(void* target, const void* source, size_t bytes) {
  if ((reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source)) % bytes != 0) {
    report_fault("starts a copy that is not aligned to its size");
  }
  std::memset(target, kPoison, bytes);
  copies_.push_back({target, source, bytes, groups_});
}

void BackgroundCopies::wait(int pending) {
  const auto rest = std::ranges::find_if(
      copies_, [&](const Copy& copy) { return copy.group >= groups_ - pending; });
  std::for_each(copies_.begin(), rest,
                [](const Copy& copy) { std::memcpy(copy.target, copy.source, copy.bytes); });
  copies_.erase(copies_.begin(), rest);
}

int32_t* BackgroundProducts::held(int32_t* sums, size_t count) {
  if (state_ != State::kBegun) report_fault("starts a product outside begin() and end()");
  const auto found = std::ranges::find(held_, sums, &Held::sums);
  if (found != held_.end()) return found->values.data();
  held_.push_back({sums, {sums, sums + count}});
  std::memset(sums, kPoison, count * sizeof *sums);
  return held_.back().values.data();
}

uint32_t BackgroundProducts::operand(const uint32_t& word) {
  operands_.push_back({&word, word});
  return word;
}

void BackgroundProducts::wait() {
  if (state_ == State::kBegun) report_fault("waits for products that it has not ended");
  if (std::ranges::any_of(operands_,
                          [](const Operand& seen) { return *seen.word != seen.value; })) {
    report_fault("has an operand that changed while its product was under way");
  }
  for (const Held& one : held_) {
    if (std::any_of(one.sums, one.sums + one.values.size(),
                    [](int32_t sum) { return sum != -1; })) {
      report_fault("wrote a sum while its product was under way");
    }
    std::ranges::copy(one.values, one.sums);
  }
  held_.clear();
  operands_.clear();
  state_ = State::kIdle;
}

}  // namespace isobit::sim
