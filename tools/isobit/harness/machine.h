// What a program needs around the library's calls: memory, streams, graphs and a clock, on
// whichever back end a context has. The CPU and the simulators use the host's.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "isobit/core.h"

namespace isobit::tools {

// Calls queued once and replayed many times: a graph on a GPU.
class Recording {
 public:
  virtual ~Recording() = default;
  // Waits for the replay and returns how long it took, in seconds.
  virtual double replay() = 0;
};

class Machine {
 public:
  using Work = std::function<void(isobit_stream)>;

  virtual ~Machine() = default;

  [[nodiscard]] virtual bool is_host() const = 0;

  // Aligned to 256 bytes.
  virtual std::shared_ptr<uint8_t> allocate(int64_t bytes) = 0;

  // These wait for all earlier work, and for their own. `copy` goes in any direction.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void fill(void* to, uint8_t value, int64_t bytes) = 0;
  virtual void synchronize() = 0;

  // A stream of our own, which does not wait for the default one.
  virtual isobit_stream stream() = 0;
  virtual void copy_on_stream(void* to, const void* from, int64_t bytes) = 0;

  // On a GPU, fails if `work` allocates or synchronises.
  virtual std::unique_ptr<Recording> record(const Work& work) = 0;
  // Runs `work` directly and returns how long it took, in seconds.
  virtual double time(const Work& work) = 0;
};

// One for each device, kept until the program ends.
Machine& machine_of(const isobit_context& context);

// Defined in builds that have a GPU vendor.
std::unique_ptr<Machine> make_gpu_machine(int index);

}  // namespace isobit::tools
