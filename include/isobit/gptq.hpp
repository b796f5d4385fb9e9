// C++ wrappers over gptq.h.
#pragma once

#include <memory>

#include "isobit/core.hpp"
#include "isobit/gptq.h"

namespace isobit {

inline int64_t gptq_plan_bytes(isobit_gptq_weight weight) {
  weight.struct_size = sizeof weight;
  int64_t bytes = 0;
  check(isobit_gptq_plan_bytes(&weight, &bytes));
  return bytes;
}

// Owns the plan, but not its buffer.
class GptqPlan {
 public:
  GptqPlan(const Context& context, isobit_gptq_weight weight, void* buffer, int64_t buffer_bytes,
           isobit_stream stream = nullptr) {
    weight.struct_size = sizeof weight;
    const isobit_gptq_plan_args args{sizeof args, &weight, buffer, buffer_bytes};
    isobit_gptq_plan* created = nullptr;
    check(isobit_gptq_plan_create(context.get(), &args, stream, &created));
    handle_.reset(created);
  }

  [[nodiscard]] const isobit_gptq_plan* get() const noexcept { return handle_.get(); }

  [[nodiscard]] isobit_gptq_plan_info info() const {
    isobit_gptq_plan_info info{};
    info.struct_size = sizeof info;
    check(isobit_gptq_plan_get_info(get(), &info));
    return info;
  }

 private:
  struct Destroy {
    void operator()(isobit_gptq_plan* plan) const noexcept { isobit_gptq_plan_destroy(plan); }
  };
  std::unique_ptr<isobit_gptq_plan, Destroy> handle_;
};

// `weight` takes the place of args.weight.
inline void gptq_dequantize(const Context& context, isobit_gptq_weight weight,
                            isobit_gptq_dequantize_args args, isobit_stream stream = nullptr) {
  weight.struct_size = sizeof weight;
  args.weight = &weight;
  call(isobit_gptq_dequantize, context, args, stream);
}

}  // namespace isobit
