#include "files/interrupt.h"

#include <atomic>

#include "base/error.h"

namespace isobit::tools {
namespace {

std::atomic<bool> interrupted{false};

void note(int signal) {
  if (signal != SIGXFSZ) interrupted = true;
}

}  // namespace

DeferInterrupts::DeferInterrupts() {
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    // A signal that the user asked to ignore, with nohup for one, stays ignored.
    if (previous_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &action, nullptr);
  }
}

DeferInterrupts::~DeferInterrupts() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  interrupted = false;
}

void fail_if_interrupted() { require(!interrupted, "interrupted"); }

}  // namespace isobit::tools
