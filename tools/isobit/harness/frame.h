// The buffers of one case on one back end, each between guard bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/case.h"
#include "harness/machine.h"
#include "isobit/core.hpp"

namespace isobit::tools {

// Guard bytes catch stray writes. Without them a buffer is an allocation of its own size, so that
// a GPU's memory checker sees stray reads too. AddressSanitizer sees them either way.
enum class Guards { kOn, kOff };

// The case's attribute "misalign" shifts every buffer by that many bytes. The context and the case
// must outlive the frame.
class Frame {
 public:
  Frame(const Context& context, const Case& given, Guards guards = Guards::kOn);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Case& given() const { return given_; }
  [[nodiscard]] Machine& machine() const { return machine_; }

  // A copy of the case's tensor, or null if it has none of that name.
  template <class T = void>
  const T* input(const std::string& name) {
    return given_.has_tensor(name) ? input<T>(name, given_.tensor(name)) : nullptr;
  }
  // A copy of a tensor that the adapter made.
  template <class T = void>
  const T* input(const std::string& name, const Tensor& tensor) {
    return static_cast<const T*>(add_input(name, tensor));
  }

  template <class T = void>
  T* output(const std::string& name, const std::string& type, const Shape& shape) {
    return static_cast<T*>(add(name, Role::kOutput, type, shape));
  }

  // The output `name`, which starts as a copy of `initial`: a tensor of the case.
  void* in_out(const std::string& name, const Tensor& initial);

  // Scratch memory, poisoned before each run.
  void* workspace(int64_t bytes);

  // Memory that the adapter fills once, such as a plan or packed weights. It starts poisoned.
  void* storage(const std::string& name, int64_t bytes);

  // Poisons outputs and workspaces, and restores what in_out made.
  void reset(uint8_t poison);

  [[nodiscard]] Tensors outputs() const;
  [[nodiscard]] bool outputs_equal(const Tensors& expected) const;

  // Fails if a guard byte or a tensor that came from the case has changed.
  void check_untouched() const;

  [[nodiscard]] int64_t total_bytes() const;

 private:
  enum class Role { kInput, kOutput, kWorkspace, kStorage };

  struct Buffer {
    std::string name;
    Role role;
    std::string type;
    Shape shape;
    int64_t bytes;
    std::shared_ptr<uint8_t> memory;
    uint8_t* data;
    const Tensor* initial = nullptr;
  };

  void* add(const std::string& name, Role role, const std::string& type, const Shape& shape);
  void* add_input(const std::string& name, const Tensor& tensor);
  [[nodiscard]] bool holds(const Buffer& buffer, const Tensor& tensor) const;

  const Context& context_;
  const Case& given_;
  Machine& machine_;
  int64_t front_guard_;
  int64_t back_guard_;
  std::vector<Buffer> buffers_;
};

}  // namespace isobit::tools
