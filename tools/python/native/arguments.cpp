#include "arguments.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace isobit::python {
namespace {

// KEYED_ALIGNMENT in isobit/ops/recording.py.
constexpr uintptr_t kAlignment = 16;
constexpr uint32_t kFloatCode = 2;  // kDLFloat, in a type's first byte.

bool has_type(PyObject* value, const Object& type) {
  return reinterpret_cast<PyObject*>(Py_TYPE(value)) == type.get();
}

// The dispatcher will report whatever was wrong.
bool give_up() {
  PyErr_Clear();
  return false;
}

}  // namespace

Arguments::Arguments(const Torch& torch) : torch_(torch) {
  words_.reserve(256);
  slots_.reserve(64);
}

std::string_view Arguments::key() const {
  return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(int64_t)};
}

bool Arguments::read(PyObject* operation, PyObject* positional, PyObject* keywords, bool eager) {
  if (eager && is_observed()) return false;
  add(eager ? kEager : kDispatched, reinterpret_cast<intptr_t>(operation));
  for (Py_ssize_t i = 0, count = PyTuple_Size(positional); i < count; ++i) {
    if (!read_value(PyTuple_GetItem(positional, i))) return false;
  }
  if (keywords != Py_None) {
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(keywords, &at, &name, &value) != 0;) {
      add(kKeywords, 0);
      if (!read_text(name) || !read_value(value)) return false;
    }
  }
  return !(eager && wants_gradient());
}

void Arguments::add(Kind kind, int64_t value) {
  words_.push_back(kind);
  words_.push_back(value);
}

bool Arguments::read_value(PyObject* value) {
  if (has_type(value, torch_.tensor_type)) return read_tensor(value);
  const bool is_list = PyList_CheckExact(value) != 0;
  if (!is_list && PyTuple_Check(value) == 0) return read_item(value);
  const Py_ssize_t count = is_list ? PyList_Size(value) : PyTuple_Size(value);
  add(kSequence, count);
  for (Py_ssize_t i = 0; i < count; ++i) {
    const Object item = share(is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i));
    if (!read_item(item.get())) return false;
  }
  return true;
}

// Exact types only: a subclass may mean anything.
bool Arguments::read_item(PyObject* value) {
  if (value == Py_None || PyBool_Check(value) || has_type(value, torch_.dtype_type)) {
    add(kConstant, reinterpret_cast<intptr_t>(value));  // These objects last for ever.
    return true;
  }
  if (PyLong_CheckExact(value)) {
    int overflow = 0;
    add(kInteger, PyLong_AsLongLongAndOverflow(value, &overflow));
    return overflow == 0;
  }
  if (PyFloat_CheckExact(value)) {
    add(kFloat, std::bit_cast<int64_t>(PyFloat_AsDouble(value)));
    return true;
  }
  if (PyUnicode_CheckExact(value)) return read_text(value);
  const bool is_tensor =
      has_type(value, torch_.tensor_type) || has_type(value, torch_.parameter_type);
  return is_tensor && read_tensor(value);
}

bool Arguments::read_text(PyObject* text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text, &size);
  if (bytes == nullptr) return give_up();
  add(kText, size);
  for (Py_ssize_t at = 0; at < size; at += sizeof(int64_t)) {
    int64_t word = 0;
    std::memcpy(&word, bytes + at, std::min<size_t>(sizeof word, size - at));
    words_.push_back(word);
  }
  return true;
}

bool Arguments::read_tensor(PyObject* tensor) {
  TensorView view{};
  if (torch_.exchange->view(tensor, &view) != 0) return give_up();  // Such as sparse or meta.
  if (view.rank > 0 && view.strides == nullptr) return false;
  const auto address = reinterpret_cast<uintptr_t>(view.address());
  const uintptr_t placing = address == 0 ? kAlignment : address % kAlignment;
  add(kTensor, int64_t{view.rank} << 40 | static_cast<int64_t>(placing) << 32 | view.dtype);
  words_.push_back(int64_t{view.device_type} << 32 | static_cast<uint32_t>(view.device_index));
  bool is_single = true;
  bool is_empty = false;
  for (int i = 0; i < view.rank; ++i) {
    words_.push_back(view.shape[i]);
    words_.push_back(view.strides[i]);
    is_single = is_single && view.shape[i] == 1;
    is_empty = is_empty || view.shape[i] == 0;
  }
  slots_.push_back({share(tensor), view.address()});
  if (address == 0) return is_empty;
  // z.conj().imag is negated lazily. With more elements it has gaps, so it is copied, and that
  // carries out the negation.
  return !is_single || (view.dtype & 0xff) != kFloatCode ||
         !is_true(own(PyObject_CallMethodObjArgs(tensor, torch_.is_neg_name.get(), nullptr)));
}

bool Arguments::is_observed() const {
  PyObject* observers = torch_.observers.get();
  for (Py_ssize_t i = 0, count = PyTuple_Size(observers); i < count; ++i) {
    if (is_true(own(PyObject_CallNoArgs(PyTuple_GetItem(observers, i))))) return true;
  }
  return false;
}

bool Arguments::wants_gradient() const {
  return is_true(own(PyObject_CallNoArgs(torch_.is_grad_enabled.get()))) &&
         std::ranges::any_of(slots_, [&](const Slot& slot) {
           return is_true(
               own(PyObject_GetAttr(slot.object.get(), torch_.requires_grad_name.get())));
         });
}

}  // namespace isobit::python
