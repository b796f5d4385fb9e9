// Which variant runs for each operator and shape class on one device.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/call.h"
#include "runtime/tuning/file.h"

namespace isobit::tuning {

// Whether this build can run the variant on the device. `op` is a position in operators().
bool is_compiled(const Device& device, int op, int variant);

class Tuning {
 public:
  Tuning() = default;

  // The built-in table.
  explicit Tuning(const Device& device);

  // Takes the entries that this device and build can use, and warns of the others.
  void apply(const std::vector<FileEntry>& entries, std::string_view source);

  // Selects one compiled variant for every shape class.
  void force(int op, int variant);

  [[nodiscard]] int variant(int op, int shape_class) const { return choices_[op][shape_class]; }
  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const std::string& warnings() const { return warnings_; }

 private:
  // Returns why the entry cannot be used, or nothing.
  std::string select(std::string_view op, std::string_view shape_class, std::string_view variant);

  Device device_;
  std::vector<std::vector<int>> choices_;
  std::string origin_;
  std::string warnings_;
};

}  // namespace isobit::tuning
