// What the descriptions of operators on rows of floats share.
#pragma once

#include "base/description/layout.h"
#include "base/error.h"
#include "formats/rounded.h"

namespace isobit {

// With each row counted in whole chunks. It keeps a launch within every vendor's grid.
inline constexpr int64_t kMostChunks = 1 << 26;

inline void limit_chunks(Layout& d, const char* rows, const char* width) {
  d.rule(concat(rows, " * ceil_div(", width, ", 128) <= ", kMostChunks),
         concat("there are {", rows, "} rows of {", width,
                "}; the limit is 2^33 elements, with rows counted in multiples of 128"));
}

inline void require_aligned_to_elements(Layout& d, const char* tensor, const char* dtype) {
  d.rule(concat(tensor, " % (4 if ", dtype, " == 'f32' else 2) == 0"),
         concat(tensor, " is not aligned to its elements"));
}

// Of i32 or i64, as the field NAME_dtype says.
inline void require_aligned_indices(Layout& d, const char* tensor) {
  d.rule(concat(tensor, " % (8 if ", tensor, "_dtype == 'i64' else 4) == 0"),
         concat(tensor, " is not aligned to its elements"));
}

// For tensors whose types are the fields NAME_dtype.
inline void allow_in_place(Layout& d, const char* output, const char* input) {
  d.may_be(output, input);
  d.rule(concat("not ", output, " or ", output, " != ", input, " or ", output, "_dtype == ", input,
                "_dtype"),
         concat(output, " is ", input, ", but their types differ"))
      .if_work();
}

// y, of shape [rows, `columns`], and its rounded form: one of them or both.
template <class Args>
void describe_y_and_rounded(Layout& d, const char* columns) {
  d.dtype(FIELD(y_dtype));
  d.output(FIELD(y), "y_dtype", concat("*rows, ", columns)).strided({FIELD(y_stride)}).optional();
  require_aligned_to_elements(d, "y", "y_dtype");
  d.choice(FIELD(precision),
           {{"standard", ISOBIT_PRECISION_STANDARD}, {"high", ISOBIT_PRECISION_HIGH}});
  d.rule(concat("not rounded or rows <= ", linear::kMostRows,
                " and width >= 1 and width <= ", linear::kMostInputs),
         "the rounded form takes up to 2^24 rows of 1 to 2^20 elements, not {rows} of {width}");
  d.output(
       FIELD(rounded), FIELD(rounded_bytes),
       +[](const Args& args) {
         return linear::RoundedLayout(args.rows, args.width, args.precision, 0).bytes;
       })
      .aligned(16)
      .optional();
  d.rule("y or rounded", "y and rounded are both null").if_work();
  d.has_work_when("rows and width");
}

}  // namespace isobit
