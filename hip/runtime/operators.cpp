#include "runtime/operators.h"

#include <algorithm>
#include <functional>

#include "base/arguments.h"
#include "base/error.h"

namespace isobit {
namespace {

template <class Range, class Projection>
int position(const Range& range, std::string_view name, Projection projection) {
  const auto found = std::ranges::find(range, name, projection);
  return found == range.end() ? -1 : static_cast<int>(found - range.begin());
}

}  // namespace

int find_operator(std::string_view name) {
  return position(operators(), name, &OperatorInfo::name);
}

int OperatorInfo::find_variant(std::string_view variant) const {
  return position(variants, variant, &VariantBase::name);
}

int OperatorInfo::find_shape_class(std::string_view shape_class) const {
  return position(shape_classes, shape_class, std::identity{});
}

}  // namespace isobit

const char* isobit_operator_name(int64_t index) {
  const char* name = nullptr;
  isobit::guarded(__func__, [&] {
    const auto all = isobit::operators();
    if (index >= 0 && index < std::ssize(all)) name = all[index].name.data();
  });
  return name;
}

isobit_status isobit_numerics_revision(const char* operator_name, int32_t* revision) {
  return isobit::guarded(__func__, [&] {
    isobit::require_pointer(operator_name, "operator_name");
    isobit::require_pointer(revision, "revision");
    const int index = isobit::find_operator(operator_name);
    isobit::require(index >= 0, "operator_name '", operator_name, "' is not an operator");
    *revision = isobit::operators()[index].revision;
  });
}
