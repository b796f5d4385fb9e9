// A reusable coroutine with its own stack, known to AddressSanitizer.
#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstddef>
#include <memory>
#include <utility>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ISOBIT_ADDRESS_SANITIZER
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(ISOBIT_ADDRESS_SANITIZER)
#include <sanitizer/common_interface_defs.h>
#define ISOBIT_SANITIZER(call) call
#else
#define ISOBIT_SANITIZER(call)
#endif

namespace isobit::sim {

class Fiber {
 public:
  // Each time that it is resumed with no task under way, the fiber calls `task`.
  Fiber(void (*task)(), size_t number) {
    boost::context::protected_fixedsize_stack allocator(kStackBytes);
    const boost::context::stack_context stack = allocator.allocate();
    bottom_ = static_cast<char*>(stack.sp) - stack.size;
    size_ = stack.size;
    const auto loop = [this, task](boost::context::fiber&& caller) {
      caller_ = std::move(caller);
      arrive(nullptr);
      while (!stopping_) {
        task();
        suspend();
      }
      ISOBIT_SANITIZER(__sanitizer_start_switch_fiber(nullptr, caller_bottom_, caller_size_));
      return std::move(caller_);
    };
    // Stacks that all began at a page's end would compete for the same few lines of the cache.
    const size_t unused = number % 16 * 256;
    void* top = static_cast<char*>(stack.sp) - unused;
    self_ = {std::allocator_arg, boost::context::preallocated(top, stack.size - unused, stack),
             allocator, loop};
  }

  // No task may be under way. The loop ends by returning, so no stack is unwound.
  ~Fiber() {
    stopping_ = true;
    resume();
  }

  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  void resume() {
    [[maybe_unused]] void* saved = nullptr;
    ISOBIT_SANITIZER(__sanitizer_start_switch_fiber(&saved, bottom_, size_));
    self_ = std::move(self_).resume();
    ISOBIT_SANITIZER(__sanitizer_finish_switch_fiber(saved, nullptr, nullptr));
  }

  void suspend() {
    void* saved = nullptr;
    ISOBIT_SANITIZER(__sanitizer_start_switch_fiber(&saved, caller_bottom_, caller_size_));
    caller_ = std::move(caller_).resume();
    arrive(saved);
  }

 private:
  static constexpr size_t kStackBytes = 256 << 10;

  void arrive([[maybe_unused]] void* saved) {
    ISOBIT_SANITIZER(__sanitizer_finish_switch_fiber(saved, &caller_bottom_, &caller_size_));
  }

  boost::context::fiber self_;
  boost::context::fiber caller_;
  const void* bottom_ = nullptr;
  size_t size_ = 0;
  [[maybe_unused]] const void* caller_bottom_ = nullptr;
  [[maybe_unused]] size_t caller_size_ = 0;
  bool stopping_ = false;
};

}  // namespace isobit::sim
