#include "base/arguments.h"

namespace isobit {

void copy_struct(const void* given, const char* name, size_t oldest_size, void* copy, size_t size) {
  constexpr size_t kLargestPlausible = 4096;
  require(given != nullptr, name, " is null");
  size_t stated = 0;
  std::memcpy(&stated, given, sizeof stated);
  require(stated >= oldest_size && stated <= kLargestPlausible, name, ".struct_size is ", stated,
          "; set it to the size of the struct (", size, ")");
  const auto* bytes = static_cast<const unsigned char*>(given);
  for (size_t i = size; i < stated; ++i) {
    if (bytes[i] != 0) {
      fail(ISOBIT_UNSUPPORTED, name, " sets a field at byte ", i, " that isobit ", isobit_version(),
           " does not have");
    }
  }
  std::memcpy(copy, given, std::min(stated, size));
  if (stated < size) std::memset(static_cast<char*>(copy) + stated, 0, size - stated);
}

}  // namespace isobit
