// The stand-in runtime names each of its GPUs "stand-in TARGET on EXECUTOR VERSION". Whatever
// prints a device's name thus shows that it was not hardware, and reports take their evidence
// from it.
#pragma once

#include <string_view>

namespace isobit::stand_in {

inline constexpr std::string_view kNamePrefix = "stand-in ";
inline constexpr std::string_view kBeforeExecutor = " on ";

}  // namespace isobit::stand_in
