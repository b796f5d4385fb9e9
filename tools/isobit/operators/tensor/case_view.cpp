#include "operators/tensor/case_view.h"

#include <algorithm>
#include <charconv>

#include "base/description/layout.h"

namespace isobit::tools {
namespace {

Shape numbers_in(const Case& given, const std::string& attribute) {
  Shape numbers;
  for (const std::string_view part : split(given.text(attribute), 'x')) {
    const std::string word(part);
    int64_t& number = numbers.emplace_back(-1);
    const char* end = word.data() + word.size();
    require(
        std::from_chars(word.data(), end, number).ptr == end && number >= 0 && number <= INT32_MAX,
        "attribute '", attribute, "' is '", given.text(attribute), "', not numbers like 2x3x4");
  }
  return numbers;
}

CaseView dense_view(const std::string& name, const Shape& shape, const std::string& type) {
  require(shape.size() <= 4, "tensor '", name, "' is ", to_string(shape),
          ", which is over four dimensions");
  require(dtype_of(type) != 0, "tensor '", name, "' is ", type, ", which this call does not take");
  CaseView view{shape, {1, 1, 1, 1}, {}, dtype_of(type)};
  std::ranges::copy_backward(shape, view.sizes.end());
  return view;
}

// The library cannot know where the memory ends.
void require_within_tensor(const CaseView& view, int64_t offset, const std::string& name,
                           int64_t count) {
  require_within(offset, 0, count, concat("attribute '", name, "_offset'").c_str());
  if (element_count(view.shape) == 0) return;
  int64_t last = offset;
  int64_t dense = 1;
  for (int i = 3; i >= 0; --i) {
    const int64_t stride = view.strides[i] == 0 ? dense : view.strides[i];
    dense = require_product(view.sizes[i], stride, "a view's span");
    last += dense - stride;
  }
  require(last < count, "the view of tensor '", name, "' ends after its ", count, " elements");
}

CaseView view_in(const Case& given, const std::string& name, void* memory) {
  const Tensor& tensor = given.tensor(name);
  const bool is_dense = !given.has_attribute(name + "_shape");
  CaseView view =
      dense_view(name, is_dense ? tensor.shape : numbers_in(given, name + "_shape"), tensor.type);
  if (given.has_attribute(name + "_strides")) {
    const Shape strides = numbers_in(given, name + "_strides");
    require(strides.size() == view.shape.size(), "attribute '", name, "_strides' has ",
            strides.size(), " numbers, not ", view.shape.size());
    std::ranges::copy_backward(strides, view.strides.end());
  }
  const int64_t offset = given.integer(name + "_offset", 0);
  require_within_tensor(view, offset, name, tensor.count());
  view.start = static_cast<char*>(memory) + byte_count(tensor.type, {offset});
  return view;
}

}  // namespace

CaseView CaseView::input(Frame& frame, const std::string& name) {
  return view_in(frame.given(), name, const_cast<void*>(frame.input(name)));
}

CaseView CaseView::updated(Frame& frame, const std::string& name, const std::string& as) {
  return view_in(frame.given(), name, frame.in_out(as, frame.given().tensor(name)));
}

CaseView CaseView::result(Frame& frame, const Shape& shape, isobit_dtype usual) {
  const Case& given = frame.given();
  const std::string type =
      type_name(given.has_attribute("dtype") ? given.float_type("dtype") : usual);
  CaseView view = dense_view("y", shape, type);
  if (!given.has_tensor("y")) {
    view.start = frame.output<char>("y", type, shape);
    return view;
  }
  CaseView own = updated(frame, "y", "y");
  require(own.sizes == view.sizes, "tensor 'y' is ", to_string(own.shape), ", not ",
          to_string(shape));
  return own;
}

}  // namespace isobit::tools
