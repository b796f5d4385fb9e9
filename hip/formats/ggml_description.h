// The sizes of ggml's blocks, as expressions for descriptions.
#pragma once

#include <string>

#include "base/error.h"

namespace isobit::ggml {

// `field` is a choice that names each type as ggml does, in lower case and after `prefix`.
inline std::string block_values(const std::string& field, const std::string& prefix) {
  const auto is = [&](const char* type) { return concat(field, " == '", prefix, type, "'"); };
  return concat("(256 if ", is("q4_k"), " or ", is("q5_k"), " or ", is("q6_k"), " else 32)");
}

// `others` is the size for any choice that is not one of ggml's.
inline std::string block_bytes(const std::string& field, const std::string& prefix, int others) {
  std::string sizes = "(";
  for (const auto& [type, bytes] : {std::pair{"q4_0", 18},
                                    {"iq4_nl", 18},
                                    {"mxfp4", 17},
                                    {"q4_1", 20},
                                    {"q5_0", 22},
                                    {"q5_1", 24},
                                    {"q8_0", 34},
                                    {"q4_k", 144},
                                    {"q5_k", 176},
                                    {"q6_k", 210}}) {
    sizes += concat(bytes, " if ", field, " == '", prefix, type, "' else ");
  }
  return concat(sizes, others, ")");
}

}  // namespace isobit::ggml
