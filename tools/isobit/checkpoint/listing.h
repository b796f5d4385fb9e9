// What `isobit inspect` tells a model loader in another process. See docs/checkpoints.md.
#pragma once

#include <iosfwd>

#include "checkpoint/formats.h"

namespace isobit::tools {

inline constexpr int kListingVersion = 1;

// Every tensor of the plain model, with its format and where its bytes lie.
Json list_tensors(const Checkpoint& checkpoint, const Layers& layers);

// Answers each line of `names` with that converted tensor's plain bytes, in its own type.
void decode_named(const Context& context, const Layers& layers, std::istream& names,
                  std::ostream& out);

}  // namespace isobit::tools
