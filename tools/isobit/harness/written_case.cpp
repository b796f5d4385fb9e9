#include "harness/written_case.h"

#include <algorithm>

#include "harness/binding.h"
#include "numerics/formats.h"

namespace isobit::tools {
namespace {

using Parts = std::vector<std::string_view>;

int64_t number_at(const Parts& parts, size_t index, int64_t otherwise) {
  return index < parts.size() ? std::stoll(std::string(parts[index])) : otherwise;
}

// Drawing is slow, so a workload's tensor repeats its start.
Tensor drawn_floats(Generator& generator, const std::string& type, const Shape& shape,
                    int64_t exponent, int64_t mean) {
  constexpr int64_t kMostDrawn = 262'139;
  Tensor tensor = Tensor::make(type, shape);
  Tensor start =
      generator.normal(type, {std::min(tensor.count(), kMostDrawn)}, static_cast<int>(exponent));
  numerics::with_float_format(dtype_of(type), [&]<class Format>(Format) {
    for (auto& bits : start.as<typename Format::Bits>()) {
      bits = Format::round(Format::widen(bits) + static_cast<float>(mean));
    }
  });
  for (int64_t done = 0; done < std::ssize(tensor.bytes); done += std::ssize(start.bytes)) {
    std::copy_n(start.bytes.begin(),
                std::min(std::ssize(start.bytes), std::ssize(tensor.bytes) - done),
                tensor.bytes.begin() + done);
  }
  return tensor;
}

Tensor drawn_tensor(Generator& generator, const Parts& parts) {
  const std::string type = file_type(parts.at(1));
  const Parts extents = split(parts.at(2), 'x');
  Shape shape;
  for (size_t i = 0; i < extents.size(); ++i) shape.push_back(number_at(extents, i, 0));
  const int64_t first = number_at(parts, 3, 0);
  const int64_t second = number_at(parts, 4, 0);
  return type.starts_with('I') ? generator.integers(type, shape, first, second)
                               : drawn_floats(generator, type, shape, first, second);
}

}  // namespace

Recipe written_case(const std::string& name, const std::string& words) {
  return {name, [words](Generator& generator) {
            Case made;
            std::string last;
            for (const std::string_view word : split(words, ' ')) {
              const Parts parts = split(word, ':');
              if (const size_t equals = word.find('='); equals != std::string_view::npos) {
                made.attributes.emplace(word.substr(0, equals), word.substr(equals + 1));
              } else if (parts[0] == "special") {
                generator.add_special_values(made.tensors.at(last), number_at(parts, 1, 50));
              } else {
                last = parts[0];
                made.tensors[last] = drawn_tensor(generator, parts);
              }
            }
            return made;
          }};
}

}  // namespace isobit::tools
