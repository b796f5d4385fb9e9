// isobit._replay: repeats an operator's recorded call without Python or torch's dispatcher.
// It knows no operator. isobit/ops/replay.py documents the functions, and the GIL guards the state.
#include <exception>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>

#include "plan.h"

namespace isobit::python {
namespace {

struct Hash : std::hash<std::string_view> {
  using is_transparent = void;
};

// Shared, because a launch lets other threads run, and they may drop its plan.
using Plans = std::unordered_map<std::string, std::shared_ptr<const Plan>, Hash, std::equal_to<>>;

struct State {
  Torch torch;
  Plans plans;
  size_t most_plans = 0;
};

// Never destroyed: by then the interpreter is gone.
State& state = *new State;

using Given = PyObject* const*;

// Releasing a plan can run Python code, so the table must be whole by then.
Object forget(Given /*given*/) {
  const Plans dropped = std::exchange(state.plans, {});
  return share(Py_None);
}

// DLPack's capsule, the types of Torch, its two functions, and the limit on plans.
Object configure(Given given) {
  const auto* api =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(given[0], "dlpack_exchange_api"));
  if (api == nullptr) throw Raised{};
  while (api != nullptr && api->major != 1) api = api->older;
  if (api == nullptr || api->view == nullptr) {
    return own(PyErr_Format(PyExc_ValueError, "it lacks version 1 of DLPack's exchange API"));
  }
  state.most_plans = PyLong_AsSize_t(given[6]);
  state.torch = {api,
                 share(given[1]),
                 share(given[2]),
                 share(given[3]),
                 share(given[4]),
                 own(PySequence_Tuple(given[5])),
                 own(PyUnicode_InternFromString("requires_grad")),
                 own(PyUnicode_InternFromString("is_neg"))};
  return share(Py_None);
}

bool read(Arguments& arguments, Given given) {
  return state.torch.exchange != nullptr && PyTuple_CheckExact(given[1]) &&
         (given[2] == Py_None || PyDict_CheckExact(given[2])) &&
         arguments.read(given[0], given[1], given[2], given[3] == Py_True);
}

Object replay(Given given) {
  Arguments arguments(state.torch);
  if (!read(arguments, given)) return share(Py_NotImplemented);
  const auto found = state.plans.find(arguments.key());
  const std::shared_ptr<const Plan> plan = found == state.plans.end() ? nullptr : found->second;
  if (plan == nullptr || !plan->applies(arguments.slots())) return share(Py_NotImplemented);
  return plan->run(state.torch, arguments.slots());
}

Object split(Given given) {
  Arguments arguments(state.torch);
  if (!read(arguments, given)) return share(Py_None);
  const Object tensors = own(PyList_New(0));
  for (const Slot& slot : arguments.slots()) {
    if (PyList_Append(tensors.get(), slot.object.get()) != 0) throw Raised{};
  }
  const std::string_view key = arguments.key();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size.
  const Object bytes = own(PyBytes_FromStringAndSize(key.data(), std::ssize(key)));
  return own(PyTuple_Pack(2, bytes.get(), tensors.get()));
}

Object remember(Given given) {
  char* key = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(given[0], &key, &size) != 0) throw Raised{};
  auto plan = std::make_shared<const Plan>(given[1]);
  if (state.plans.size() >= state.most_plans) forget(given);
  state.plans[std::string(key, size)].swap(plan);
  return share(Py_None);
}

template <Object (*kFunction)(Given), Py_ssize_t kCount>
PyObject* entry(PyObject* /*module*/, Given given, Py_ssize_t count) {
  if (count != kCount) return PyErr_Format(PyExc_TypeError, "it takes %zd arguments", kCount);
  try {
    return kFunction(given).release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::exception& error) {
    return PyErr_Format(PyExc_RuntimeError, "isobit._replay: %s", error.what());
  }
}

template <Object (*kFunction)(Given), Py_ssize_t kCount>
PyMethodDef method(const char* name) {
  const auto untyped = reinterpret_cast<void (*)()>(entry<kFunction, kCount>);
  return {name, reinterpret_cast<PyCFunction>(untyped), METH_FASTCALL, nullptr};
}

}  // namespace
}  // namespace isobit::python

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): Python's name.
PyMODINIT_FUNC PyInit__replay() {
  using namespace isobit::python;
  static PyMethodDef methods[] = {
      method<configure, 7>("configure"), method<replay, 4>("replay"), method<split, 4>("split"),
      method<remember, 2>("remember"),   method<forget, 0>("forget"), {}};
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "isobit._replay", nullptr, -1, methods};
  return PyModule_Create(&module);
}
