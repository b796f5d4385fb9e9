// Describes bitsandbytes' scales, for any arguments that name them as isobit_lut_dequantize_args
// does.
#pragma once

#include <string>

#include "base/description/layout.h"

namespace isobit::lut {

// While `used` holds, the call reads the scales of blocks `first` to `end` - 1.
template <class Args>
void describe_scales(Layout& d, const std::string& used, const std::string& first,
                     const std::string& end) {
  const std::string nested = concat("absmax_codes and ", used);
  d.input(FIELD(absmax), "f32", end)
      .flat()
      .read_from(first)
      .only_when(concat("not absmax_codes and ", used));
  d.input(FIELD(absmax_codes), "u8", end).flat().read_from(first).optional().only_when(used);
  d.input(FIELD(nested_table), "f32", "256").flat().only_when(nested);
  d.input(FIELD(nested_absmax), "f32", concat("ceil_div(", end, ", nested_block_size)"))
      .flat()
      .read_from(concat(first, " // nested_block_size"))
      .only_when(nested);
  d.number(FIELD(nested_block_size)).power_of_two().only_when(nested);
  d.number(FIELD(nested_offset)).only_when("absmax_codes");
  d.rule(concat("not (absmax and ", nested, ")"),
         "absmax and absmax_codes are both set; give one of them");
}

}  // namespace isobit::lut
