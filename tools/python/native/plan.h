// What one call of an operator did, to be done again with other tensors of the same kind.
// isobit/ops/recording.py makes the tuples that these are read from, and documents them.
#pragma once

#include <variant>
#include <vector>

#include "arguments.h"

namespace isobit::python {

using Indices = std::vector<size_t>;

struct PythonCall {
  Object function;
  Indices slots;
  Object constants;

  explicit PythonCall(PyObject* described);
  [[nodiscard]] Object operator()(const Slots& given) const;
};

struct Launch {
  void* function;
  void* context;
  Py_ssize_t stream_slot;
  std::vector<uintptr_t> words;
  Indices tensors;  // Pairs: a word, and the slot whose address it takes.
  Indices structs;  // Pairs: a word, and the word that it points to.
  Object check;

  explicit Launch(PyObject* described);
  void operator()(const Slots& given) const;
};

class Plan {
 public:
  explicit Plan(PyObject* described);

  [[nodiscard]] bool applies(const Slots& slots) const;
  Object run(const Torch& torch, Slots& slots) const;

 private:
  struct Guard {
    PythonCall call;
    Object expected;
  };

  std::vector<Guard> guards_;
  std::vector<std::variant<PythonCall, Launch>> steps_;
  Indices results_;
};

}  // namespace isobit::python
