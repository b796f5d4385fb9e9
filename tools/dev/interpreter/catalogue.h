// Finds a meaning by any of its names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "interpreter/arithmetic.h"

namespace isobit::interpreter {

template <class Meaning>
class Catalogue {
 public:
  Catalogue(std::initializer_list<std::span<const Meaning>> tables) {
    for (const std::span<const Meaning> table : tables) {
      for (const Meaning& meaning : table) {
        for (size_t at = 0; at < meaning.names.size();) {
          const std::string_view name = meaning.names.substr(at, meaning.names.find(' ', at) - at);
          by_name_.emplace(name, &meaning);
          at += name.size() + 1;
        }
      }
    }
  }

  [[nodiscard]] const Meaning* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string_view, const Meaning*> by_name_;
};

// All comparisons of a type have one meaning, whose last source is the relation. This turns
// "v_cmp_lt_f32" into "v_cmp_f32", and gives that source.
inline std::optional<u32> take_relation(std::string& name) {
  if (name.find("_cmp") != 1) return std::nullopt;
  const size_t first = name.find('_', 2) + 1;
  const size_t length = name.find('_', first) - first;
  const std::optional<u32> outcomes = outcomes_of(std::string_view(name).substr(first, length));
  if (outcomes) name.erase(first, length + 1);
  return outcomes;
}

}  // namespace isobit::interpreter
