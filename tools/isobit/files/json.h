// JSON from files that we did not write.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "files/file.h"
#include "files/tensor.h"

namespace isobit::tools {

using Json = nlohmann::json;

// These bound the stack and the memory that a hostile file can take.
inline constexpr int kMaxJsonDepth = 64;
inline constexpr int64_t kMaxJsonValues = 4'000'000;

// Accepts a byte-order mark, and the NaN and Infinity that Python writes, which dump_json restores.
// Fails unless the text is one object with no repeated key at its top level.
Json parse_json_object(std::string_view text);
Json read_json_object(const Path& path);

// The same, but only one member is held at a time, and the limit on values applies to each. Finding
// a repeated key is left to `visit`.
void for_each_member(std::string_view text,
                     const std::function<void(const std::string& key, const Json& value)>& visit);

// Indented, with a final newline.
std::string dump_json(const Json& value);

// The start of a value's text, for a message.
std::string excerpt(const Json& value);

// These fail with a message that names `what`.
int64_t as_integer(const Json& value, std::string_view what);
const std::string& as_text(const Json& value, std::string_view what);
Shape as_shape(const Json& value);
const Json& member(const Json& object, const std::string& key);

}  // namespace isobit::tools
