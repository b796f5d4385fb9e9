// Binds the case of an operator on rows of floats. Its tensors may have any leading dimensions.
//
// Besides those of the operator, a case may have these attributes:
//   padding   the elements at the end of each row of an input that are not part of it
//   in_place  1 to write y over x, and a sum over its residual
//   dtype     of y
//   rounded   "standard" or "high", for the output `rounded` beside y
//   keep_y    0 for that alone
#pragma once

#include <string>

#include "harness/adapter.h"
#include "isobit/linear.hpp"

namespace isobit::tools {

class RowCase {
 public:
  // A tensor's fields in a call's arguments. They are zero for one that is absent.
  struct Rows {
    void* start = nullptr;
    int64_t stride = 0;
    isobit_dtype dtype = 0;
  };

  explicit RowCase(Frame& frame);

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }

  // An optional tensor with x's shape. In place, it becomes the output named `written`.
  Rows input(const std::string& name, const std::string& written = "");
  // Rows of `width`, with the type that an attribute gives, or else x's. In place, it is `over`.
  Rows output(const std::string& name, const std::string& attribute, int64_t width, Rows over);
  // An optional tensor of one row.
  Rows parameters(const std::string& name, int64_t width);

  // Sets the fields of x and y, and of any rounded form.
  template <class Args>
  void bind_x_and_y(Args& args, int64_t y_width) {
    const Rows x = input("x", "y");
    const Rows y = output("y", "dtype", y_width, x);
    args.rows = rows_;
    args.x = x.start;
    args.x_stride = x.stride;
    args.x_dtype = x.dtype;
    args.y = y.start;
    args.y_stride = y.stride;
    args.y_dtype = y.dtype;
    if constexpr (requires { args.rounded; }) {
      if (!frame_.given().has_attribute("rounded")) return;
      args.precision = precision();
      args.rounded_bytes =
          linear_rounded_bytes({.precision = args.precision, .rows = rows_, .inputs = y_width});
      args.rounded = frame_.output("rounded", "U8", {args.rounded_bytes});
    }
  }

 private:
  [[nodiscard]] isobit_precision precision() const;

  Frame& frame_;
  Shape shape_;  // Of x, with its padding.
  int64_t rows_ = 1;
  int64_t columns_;
  bool in_place_;
};

// The call of a C++ wrapper with these arguments.
template <class Args>
Invoke invoking(void (*function)(const Context&, const Args&, isobit_stream), const Args& args) {
  return [=](const Context& context, isobit_stream stream) { function(context, args, stream); };
}

// ISOBIT_I32 or ISOBIT_I64.
isobit_dtype index_type_of(const Case& given, const std::string& name);

}  // namespace isobit::tools
