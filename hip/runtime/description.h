// The description of a call isobit_NAME(context, args, stream), and the register of them all.
//
// A folder hip/ops/FAMILY defines `void describe_FAMILY(Registry&)`, which CMake finds by its name.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/description/checker.h"
#include "runtime/dispatch.h"

// Defines the C function. It goes outside any namespace.
#define ISOBIT_DEFINE_CALL(name)                                                               \
  isobit_status isobit_##name(const isobit_context* context, const isobit_##name##_args* args, \
                              isobit_stream stream) {                                          \
    return isobit::guarded(__func__, [&] {                                                     \
      static const isobit::Description& description = isobit::description_of(#name);           \
      description.call(context, args, stream);                                                 \
    });                                                                                        \
  }                                                                                            \
  static_assert(true)

namespace isobit {

class Description : public Layout {
 public:
  using Run = std::function<void(const isobit_context&, const Record&, isobit_stream)>;

  Description(std::string_view call_name, std::string_view operator_name, size_t size, Run run);

  // For bindings: see isobit_description.
  void signature(std::string_view text) { exported_.signature = keep(text); }
  void summary(std::string_view text) { exported_.summary = keep(text); }

  // For what a rule cannot say. It follows the limits and rules, even if there is nothing to do.
  template <class Args>
  void also_check(void (*check)(const isobit_context&, const Args&)) {
    check_ = [check](const isobit_context& context, const Record& record, isobit_stream) {
      check(context, record.as<Args>());
    };
  }

  // Once it is whole.
  void compile() { checker_.emplace(*this); }

  // Says whether the call has work. Unless `allocated`, a required tensor may be null.
  bool check(const isobit_context* context, const void* args, Record& record, bool allocated) const;
  void call(const isobit_context* context, const void* args, isobit_stream stream) const;

  // What the call needs in a field with a size query.
  [[nodiscard]] int64_t buffer_bytes(std::string_view field, const void* args) const;

  [[nodiscard]] const isobit_description& exported() const { return exported_; }
  [[nodiscard]] const Checker& checker() const { return *checker_; }

 private:
  isobit_description exported_;
  Run run_;
  Run check_;
  std::optional<Checker> checker_;
};

class Registry {
 public:
  // `run` gets checked arguments, with dense strides and the meanings of zero filled in, and only
  // if there is work. A `name` adds another call of an operator that is here already.
  template <class Op, class Args>
  Description& add(void (*run)(const isobit_context&, const Args&, isobit_stream),
                   std::string_view name = Op::kName) {
    if (name == Op::kName) {
      operators.push_back({Op::kName,
                           Op::kRevision,
                           {Op::kVariants.begin(), Op::kVariants.end()},
                           Op::kShapeClasses,
                           tuning::kRows<Op>});
    }
    return add(name, Op::kName, sizeof(Args),
               [run](const isobit_context& context, const Record& record, isobit_stream stream) {
                 run(context, record.as<Args>(), stream);
               });
  }

  // For an operator whose Problem is its argument struct.
  template <class Op>
  Description& add() {
    return add<Op, typename Op::Problem>(dispatch<Op>);
  }

  std::vector<OperatorInfo> operators;
  std::vector<std::unique_ptr<Description>> descriptions;

 private:
  Description& add(std::string_view name, std::string_view operator_name, size_t size,
                   Description::Run run);
};

// Defined in hip/ops/register.cpp. Creating a context builds it, so that no call has to.
const Registry& registry();

// Fails for an unknown name.
const Description& description_of(std::string_view name);

}  // namespace isobit
