// A case's tensor of up to four dimensions, as the view that a call takes.
//
// It is dense, unless the case has the attributes NAME_shape and NAME_strides, such as "2x3x4" and
// "1x8x2". The tensor is then the memory that the view lies in, from its element NAME_offset on.
#pragma once

#include <array>
#include <string>

#include "harness/frame.h"

namespace isobit::tools {

struct CaseView {
  Shape shape;  // As the case gives it.
  // The outermost first, after as many dimensions of 1 as it lacks.
  std::array<int64_t, 4> sizes;
  std::array<int64_t, 4> strides;
  isobit_dtype dtype;
  char* start;

  static CaseView input(Frame& frame, const std::string& name);
  // The output `as`, which starts as the case's tensor.
  static CaseView updated(Frame& frame, const std::string& name, const std::string& as);
  // The output y. It starts as the case's y if there is one, and is otherwise dense, with the type
  // that the attribute `dtype` gives, or else `usual`.
  static CaseView result(Frame& frame, const Shape& shape, isobit_dtype usual);
};

}  // namespace isobit::tools
