// What attention's tests share.
#pragma once

#include "operators/attention/adapters.h"
#include "support/backends.h"

namespace isobit::test {

inline tools::Case attention_case(const tools::AttentionSpec& spec, const std::string& seed = "a") {
  tools::Generator generator(seed);
  return make_attention_case(generator, spec);
}

inline tools::Tensors on_cpu(const tools::Case& given) {
  return execute(Context({.backend = ISOBIT_BACKEND_CPU}), given);
}

}  // namespace isobit::test
