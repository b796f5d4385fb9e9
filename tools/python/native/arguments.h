// Splits a call's arguments into the tensors' addresses and a key that holds all the rest.
#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <string_view>
#include <vector>

#include "objects.h"

namespace isobit::python {

// A tensor among the arguments, or what a step of a plan has made.
struct Slot {
  Object object;
  void* address;
};
using Slots = std::pmr::vector<Slot>;

class Arguments {
 public:
  explicit Arguments(const Torch& torch);

  // False if the key cannot stand for them, or if `eager` and the dispatcher must see this call.
  // `keywords` is a dict or None.
  bool read(PyObject* operation, PyObject* positional, PyObject* keywords, bool eager);

  [[nodiscard]] std::string_view key() const;
  Slots& slots() { return slots_; }

 private:
  enum Kind : uint8_t {
    kConstant,
    kInteger,
    kFloat,
    kText,
    kSequence,
    kTensor,
    kKeywords,
    kEager,
    kDispatched
  };

  void add(Kind kind, int64_t value);
  bool read_value(PyObject* value);
  bool read_item(PyObject* value);
  bool read_text(PyObject* text);
  bool read_tensor(PyObject* tensor);
  [[nodiscard]] bool is_observed() const;
  [[nodiscard]] bool wants_gradient() const;

  const Torch& torch_;
  std::array<std::byte, 4096> room_;  // So that a usual call allocates nothing.
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<int64_t> words_{&memory_};
  Slots slots_{&memory_};
};

}  // namespace isobit::python
