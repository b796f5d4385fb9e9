#include "harness/row_case.h"

#include "base/arguments.h"

namespace isobit::tools {

RowCase::RowCase(Frame& frame)
    : frame_(frame),
      shape_(frame.given().tensor("x").shape),
      in_place_(frame.given().integer("in_place", 0) != 0) {
  require(!shape_.empty(), "tensor 'x' has no dimensions");
  for (size_t i = 0; i + 1 < shape_.size(); ++i) {
    rows_ = require_product(rows_, shape_[i], "the rows of tensor 'x'");
  }
  const int64_t padding = frame.given().integer("padding", 0);
  require_within(padding, 0, shape_.back(), "attribute 'padding'");
  columns_ = shape_.back() - padding;
}

RowCase::Rows RowCase::input(const std::string& name, const std::string& written) {
  const Case& given = frame_.given();
  if (!given.has_tensor(name)) return {};
  const isobit_dtype dtype = given.float_type_of(name);
  given.expect(name, type_name(dtype), shape_);
  void* start = in_place_ && !written.empty() ? frame_.in_out(written, given.tensor(name))
                                              : const_cast<void*>(frame_.input(name));
  return {start, shape_.back(), dtype};
}

RowCase::Rows RowCase::output(const std::string& name, const std::string& attribute, int64_t width,
                              Rows over) {
  if (in_place_) return over;
  const Case& given = frame_.given();
  const isobit_dtype dtype =
      given.has_attribute(attribute) ? given.float_type(attribute) : given.float_type_of("x");
  if (name == "y" && given.integer("keep_y", 1) == 0) return {.dtype = dtype};
  Shape shape = shape_;
  shape.back() = width;
  return {frame_.output(name, type_name(dtype), shape), 0, dtype};
}

RowCase::Rows RowCase::parameters(const std::string& name, int64_t width) {
  const Case& given = frame_.given();
  if (!given.has_tensor(name)) return {};
  const isobit_dtype dtype = given.float_type_of(name);
  given.expect(name, type_name(dtype), {width});
  return {const_cast<void*>(frame_.input(name)), 0, dtype};
}

isobit_precision RowCase::precision() const {
  const std::string word = lower_case(frame_.given().text("rounded"));
  require(word == "standard" || word == "high", "attribute 'rounded' is '", word,
          "', not standard or high");
  return word == "high" ? ISOBIT_PRECISION_HIGH : ISOBIT_PRECISION_STANDARD;
}

isobit_dtype index_type_of(const Case& given, const std::string& name) {
  const std::string& type = given.tensor(name).type;
  require(type == "I32" || type == "I64", "tensor '", name, "' is ", type, ", not I32 or I64");
  return type == "I32" ? ISOBIT_I32 : ISOBIT_I64;
}

}  // namespace isobit::tools
