// Checks of bitsandbytes' block size and scales, for any arguments that name them as
// isobit_lut_dequantize_args does.
#pragma once

#include <bit>
#include <cstdint>

#include "base/arguments.h"

namespace isobit::lut {

inline bool is_power_of_two(int64_t x) {
  return x > 0 && std::has_single_bit(static_cast<uint64_t>(x));
}

inline void require_block_size(int64_t size, const char* name) {
  require(is_power_of_two(size) && size >= 32 && size <= 4096, name, " is ", size,
          "; it must be a power of two from 32 to 4096");
}

template <class Args>
void require_table_and_scales(const Args& args, bool custom_table) {
  if (custom_table) {
    require_pointer(args.table, "table");
  } else {
    require(args.table == nullptr, "table is set, but format names a built-in one");
  }
  if (args.absmax_codes == nullptr) {
    require(args.absmax != nullptr, "absmax is null, and so is absmax_codes");
    return;
  }
  require(args.absmax == nullptr, "absmax and absmax_codes are both set; give one of them");
  require_pointer(args.nested_table, "nested_table");
  require_pointer(args.nested_absmax, "nested_absmax");
  require(is_power_of_two(args.nested_block_size), "nested_block_size is ", args.nested_block_size,
          "; it must be a power of two");
}

}  // namespace isobit::lut
