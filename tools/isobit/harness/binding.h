// From a case to a call's arguments, by the call's description.
//
// A field takes the case's attribute or tensor of its own name (the last part, in "weight.rows").
// Extents and the types of inputs come from the tensors. An adapter only says where its cases
// differ from that. Errors name the attribute or the tensor.
#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "harness/adapter.h"
#include "runtime/description.h"

namespace isobit::tools {

class Binding {
 public:
  Binding(Frame& frame, std::string_view call);

  [[nodiscard]] const Case& given() const { return frame_.given(); }

  // The case has no say in a field that has been set. A whole struct sets all of its fields.
  Binding& set(std::string_view field, int64_t value);
  Binding& set_pointer(std::string_view field, const void* pointer);
  Binding& set_struct(std::string_view field, const void* whole);
  // The case's name for a field.
  Binding& rename(std::string_view field, const std::string& name);
  // Asks for an optional output or struct.
  Binding& want(std::string_view field);
  // The case's tensor is checked as usual, but it is in this buffer already.
  Binding& place(std::string_view field, const void* buffer);
  // Rows of strided inputs may end in padding.
  Binding& allow_padding();

  // Attributes and inputs, and then their limits, rules and shapes.
  Binding& read_inputs();
  // Buffers for the outputs and workspaces that have not been set.
  Binding& add_outputs();
  // Takes whichever of those two steps are left.
  Invoke finish();

  [[nodiscard]] int64_t get(std::string_view field) const;

  // The arguments so far, or the struct that `field` leads to.
  template <class Args>
  [[nodiscard]] Args as(std::string_view field = {}) const {
    Args args;
    std::memcpy(&args, &record_->bytes[field.empty() ? 0 : schema_[field].members], sizeof args);
    return args;
  }

 private:
  using Entry = Schema::Entry;

  struct State {
    std::string name;  // In the case.
    bool is_set = false;
    bool is_wanted = false;
    const void* buffer = nullptr;
    const Tensor* tensor = nullptr;
  };

  State& state_of(const Entry& entry) { return states_[&entry - schema_.entries.data()]; }
  [[nodiscard]] int64_t value(Slot slot) const { return record_->values[slot]; }
  void store(const Entry& entry, int64_t value);
  void settle_members(const Entry& entry, bool is_set);

  // These are in binding_inputs.cpp.
  void read_tensor(const Entry& entry);
  void read_type(const Entry& entry);
  Shape measured_shape(const Entry& entry);
  bool infer_extents(const Entry& entry);
  bool solve(const std::vector<int>& names, Slot slot, int64_t wanted);
  void check_shape(const Entry& entry);
  [[nodiscard]] bool is_attribute(const Entry& entry) const;

  Frame& frame_;
  const Description& description_;
  const Schema& schema_;
  std::shared_ptr<Record> record_;
  std::vector<State> states_;
  bool allows_padding_ = false;
  bool has_inputs_ = false;
};

// The adapter of an operator whose cases use its fields' names.
Invoke bind_described(Frame& frame);

// An attribute as the field holds it: a choice's value, or a float's bits.
int64_t attribute_value(const Case& given, const std::string& name, const Field& field);

// The name in a file of a description's type, such as "F8_E4M3" for "e4m3".
std::string file_type(std::string_view type);

}  // namespace isobit::tools
