// Lets a command remove its unfinished output when the user interrupts it.
#pragma once

#include <array>
#include <csignal>

namespace isobit::tools {

// While one exists, SIGINT, SIGTERM and SIGHUP are noted instead of ending the process, and passing
// the file size limit is an ordinary write error.
class DeferInterrupts {
 public:
  DeferInterrupts();
  ~DeferInterrupts();
  DeferInterrupts(const DeferInterrupts&) = delete;
  DeferInterrupts& operator=(const DeferInterrupts&) = delete;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

void fail_if_interrupted();

}  // namespace isobit::tools
