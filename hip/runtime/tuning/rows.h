// An operator's rows in the built-in tuning tables.
//
// A family keeps its own in table.h, which its variants.h includes. So a changed row rebuilds that
// family alone, and an operator without rows runs its generic kernel.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace isobit::tuning {

struct Row {
  std::string_view shape_class;
  std::string_view variant;
  std::string_view architectures;  // That choose the variant, with a space between them.

  [[nodiscard]] constexpr bool serves(std::string_view architecture) const {
    for (std::string_view rest = architectures; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(' '));
      if (name == architecture) return true;
      rest.remove_prefix(name.size() + (name.size() < rest.size() ? 1 : 0));
    }
    return false;
  }
};

template <class Op>
inline constexpr std::array<Row, 0> kRows{};

// The variant's name, or nothing.
constexpr std::string_view choice(std::span<const Row> rows, std::string_view architecture,
                                  std::string_view shape_class) {
  for (const Row& row : rows) {
    if (row.shape_class == shape_class && row.serves(architecture)) return row.variant;
  }
  return {};
}

}  // namespace isobit::tuning
