// Calls that wait to be launched together. A step of decoding repeats the last one's, and then a
// graph takes their place. Only the bytes of their arguments tell, so no graph can be out of date.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "tensors.h"

namespace isobit::ggml {

// With the node that it came from.
class NodeError : public std::runtime_error {
 public:
  NodeError(const ggml_tensor* node, const std::exception& cause);
};

class Replay {
 public:
  template <class Args>
  using Function = isobit_status (*)(const isobit_context*, const Args*, isobit_stream);

  // Whatever `args` points to on the host must stay as it is for good.
  template <class Args>
  void add(Function<Args> function, Args args, const ggml_tensor* node) {
    static_assert(sizeof args % sizeof(uint64_t) == 0);
    args.struct_size = sizeof args;
    const Call<Args> whole{function, args};
    entries_.push_back({&launch<Args>, bytes_.size(), node});
    bytes_.append(reinterpret_cast<const char*>(&whole), sizeof whole);
  }

  // The first calls go early, so that the GPU works while the host prepares the others.
  [[nodiscard]] bool is_due() const {
    return entries_.size() >= std::clamp(launched_, kFewestInRun, kMostInRun);
  }
  void flush(const Context& context, isobit_stream stream);
  // After a failure.
  void clear();

  // Drops the graphs that have gone out of use.
  void start_batch(const Stream& stream);

 private:
  static constexpr size_t kFewestInRun = 32;
  static constexpr size_t kMostInRun = 192;

  template <class Args>
  struct Call {
    Function<Args> function;
    Args args;
  };
  struct Entry {
    isobit_status (*launch)(const char*, const isobit_context*, isobit_stream);
    size_t offset;
    const ggml_tensor* node;
  };
  struct Known {
    int sightings = 0;
    uint64_t last_batch = 0;
    Graph graph;
  };

  template <class Args>
  static isobit_status launch(const char* bytes, const isobit_context* context,
                              isobit_stream stream) {
    Call<Args> whole;
    std::memcpy(&whole, bytes, sizeof whole);
    return whole.function(context, &whole.args, stream);
  }

  void launch_each(const Context& context, isobit_stream stream) const;

  std::string bytes_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, Known> known_;
  size_t launched_ = 0;  // In this batch.
  uint64_t batch_ = 0;
};

}  // namespace isobit::ggml
