// Python objects, and tensors seen through DLPack's exchange API. Both interfaces are stable, so
// nothing here is built against torch.
#pragma once

#include <Python.h>

#include <cstdint>
#include <memory>

namespace isobit::python {

// Python's error indicator has the cause.
struct Raised {};

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

inline Object own(PyObject* result) {
  if (result == nullptr) throw Raised{};
  return Object(result);
}

inline Object share(PyObject* borrowed) { return own(Py_XNewRef(borrowed)); }

inline bool is_true(const Object& object) {
  if (object.get() == Py_False) return false;
  const int truth = PyObject_IsTrue(object.get());
  if (truth < 0) throw Raised{};
  return truth != 0;
}

// DLTensor. It borrows its shape and strides.
struct TensorView {
  char* data;
  int32_t device_type;
  int32_t device_index;
  int32_t rank;
  uint32_t dtype;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;

  [[nodiscard]] void* address() const { return data + byte_offset; }
};

// DLPackExchangeAPI, in any version 1.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const ExchangeApi* older;
  void* owning_functions[3];
  int (*view)(void* tensor, TensorView* view);
};

// What the package tells this module about torch.
struct Torch {
  const ExchangeApi* exchange = nullptr;
  Object tensor_type;
  Object parameter_type;
  Object dtype_type;
  Object is_grad_enabled;
  Object observers;  // Functions that are true while something must see each operator.
  Object requires_grad_name;
  Object is_neg_name;
};

}  // namespace isobit::python
