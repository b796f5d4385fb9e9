#include "plan.h"

#include <cstring>

#include "isobit/core.h"

namespace isobit::python {
namespace {

template <typename... Targets>
void parse(PyObject* tuple, const char* format, Targets... targets) {
  if (PyArg_ParseTuple(tuple, format, targets...) == 0) throw Raised{};
}

template <typename Visit>
void for_each(PyObject* iterable, Visit visit) {
  const Object iterator = own(PyObject_GetIter(iterable));
  while (const Object item{PyIter_Next(iterator.get())}) visit(item.get());
  if (PyErr_Occurred() != nullptr) throw Raised{};
}

Indices indices(PyObject* iterable) {
  Indices found;
  for_each(iterable, [&](PyObject* item) { found.push_back(PyLong_AsSize_t(item)); });
  return found;
}

Object tuple_of(const Slots& slots, const Indices& chosen, Py_ssize_t more = 0) {
  Object tuple = own(PyTuple_New(std::ssize(chosen) + more));
  for (Py_ssize_t i = 0; i < std::ssize(chosen); ++i) {
    PyTuple_SetItem(tuple.get(), i, Py_NewRef(slots.at(chosen[i]).object.get()));
  }
  return tuple;
}

// A step gives a tensor, a bytearray, a stream's handle, or None.
void* address_of(const Torch& torch, PyObject* made) {
  if (made == Py_None) return nullptr;
  if (PyByteArray_CheckExact(made)) return PyByteArray_AsString(made);
  if (PyLong_CheckExact(made)) return PyLong_AsVoidPtr(made);
  if (PyObject_TypeCheck(made, reinterpret_cast<PyTypeObject*>(torch.tensor_type.get())) == 0) {
    PyErr_SetString(PyExc_TypeError, "a step gave an object that has no address");
    throw Raised{};
  }
  TensorView view{};
  if (torch.exchange->view(made, &view) != 0) throw Raised{};
  return view.address();
}

}  // namespace

PythonCall::PythonCall(PyObject* described) {
  PyObject* parts[3] = {};
  parse(described, "OOO!", &parts[0], &parts[1], &PyTuple_Type, &parts[2]);
  function = share(parts[0]);
  slots = indices(parts[1]);
  constants = share(parts[2]);
}

Object PythonCall::operator()(const Slots& given) const {
  if (slots.empty()) return own(PyObject_Call(function.get(), constants.get(), nullptr));
  const Py_ssize_t more = PyTuple_Size(constants.get());
  const Object arguments = tuple_of(given, slots, more);
  for (Py_ssize_t i = 0; i < more; ++i) {
    PyObject* constant = Py_NewRef(PyTuple_GetItem(constants.get(), i));
    PyTuple_SetItem(arguments.get(), std::ssize(slots) + i, constant);
  }
  return own(PyObject_Call(function.get(), arguments.get(), nullptr));
}

Launch::Launch(PyObject* described) {
  PyObject* parts[6] = {};
  parse(described, "OOnSOOO", &parts[0], &parts[1], &stream_slot, &parts[2], &parts[3], &parts[4],
        &parts[5]);
  function = PyLong_AsVoidPtr(parts[0]);
  context = PyLong_AsVoidPtr(parts[1]);
  words.resize(PyBytes_Size(parts[2]) / sizeof(uintptr_t));
  std::memcpy(words.data(), PyBytes_AsString(parts[2]), words.size() * sizeof(uintptr_t));
  tensors = indices(parts[3]);
  structs = indices(parts[4]);
  check = share(parts[5]);
}

void Launch::operator()(const Slots& given) const {
  std::pmr::vector<uintptr_t> args(words.size(), given.get_allocator());
  std::memcpy(args.data(), words.data(), words.size() * sizeof(uintptr_t));
  for (size_t i = 0; i + 1 < tensors.size(); i += 2) {
    args.at(tensors[i]) = reinterpret_cast<uintptr_t>(given.at(tensors[i + 1]).address);
  }
  for (size_t i = 0; i + 1 < structs.size(); i += 2) {
    args.at(structs[i]) = reinterpret_cast<uintptr_t>(&args.at(structs[i + 1]));
  }
  void* stream = stream_slot < 0 ? nullptr : given.at(stream_slot).address;

  using OnContext = isobit_status (*)(const void*, const void*, isobit_stream);
  using OnHost = isobit_status (*)(const void*);
  PyThreadState* thread = PyEval_SaveThread();
  const isobit_status status =
      context != nullptr ? reinterpret_cast<OnContext>(function)(context, args.data(), stream)
                         : reinterpret_cast<OnHost>(function)(args.data());
  PyEval_RestoreThread(thread);
  if (status != ISOBIT_OK) own(PyObject_CallFunction(check.get(), "i", status));
}

Plan::Plan(PyObject* described) {
  PyObject* parts[3] = {};
  parse(described, "OOO", &parts[0], &parts[1], &parts[2]);
  for_each(parts[0], [&](PyObject* guard) {
    PyObject* pair[2] = {};
    parse(guard, "OO", &pair[0], &pair[1]);
    guards_.push_back({PythonCall(pair[0]), share(pair[1])});
  });
  for_each(parts[1], [&](PyObject* step) {
    if (PyCallable_Check(share(PyTuple_GetItem(step, 0)).get()) != 0) {
      steps_.emplace_back(PythonCall(step));
    } else {
      steps_.emplace_back(Launch(step));
    }
  });
  results_ = indices(parts[2]);
}

bool Plan::applies(const Slots& slots) const {
  for (const Guard& guard : guards_) {
    const int equal =
        PyObject_RichCompareBool(guard.call(slots).get(), guard.expected.get(), Py_EQ);
    if (equal < 0) throw Raised{};
    if (equal == 0) return false;
  }
  return true;
}

Object Plan::run(const Torch& torch, Slots& slots) const {
  for (const auto& step : steps_) {
    if (const auto* call = std::get_if<PythonCall>(&step)) {
      Object made = (*call)(slots);
      void* address = address_of(torch, made.get());
      slots.push_back({std::move(made), address});
    } else {
      std::get<Launch>(step)(slots);
    }
  }
  if (results_.size() > 1) return tuple_of(slots, results_);
  return share(results_.empty() ? Py_None : slots.at(results_[0]).object.get());
}

}  // namespace isobit::python
