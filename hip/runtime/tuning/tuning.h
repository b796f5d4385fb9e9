// Which variant runs for each operator and shape class on one device.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/call.h"
#include "runtime/tuning/file.h"

namespace isobit::tuning {

// Whether this build has the variant for the device, and it fits. `op` is a position in
// operators().
bool can_run(const Device& device, int op, int variant);

class Tuning {
 public:
  Tuning() = default;

  // The built-in table, as far as it fits the device.
  explicit Tuning(const Device& device);

  // Takes the entries that this device and build can use, and warns of the others.
  void apply(const std::vector<FileEntry>& entries, std::string_view source);

  // Selects one variant that can run for every shape class.
  void force(int op, int variant);

  [[nodiscard]] int variant(int op, int shape_class) const { return choices_[op][shape_class]; }
  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const std::string& warnings() const { return warnings_; }

 private:
  // Returns whether the row's own choice had to give way to one that fits.
  bool select_built_in(int op, int shape_class);

  // Returns why the entry cannot be used, or nothing.
  std::string select(std::string_view op, std::string_view shape_class, std::string_view variant);

  Device device_;
  std::vector<std::vector<int>> choices_;
  std::string origin_;
  std::string warnings_;
};

}  // namespace isobit::tuning
