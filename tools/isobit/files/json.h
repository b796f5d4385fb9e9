// JSON from files that we did not write.
#pragma once

#include <cstdint>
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

// The same text as a stream of events, so the limit on values applies to each member. The handler
// throws to stop, and must itself check that there is one object, with no repeated key.
class JsonEvents : public nlohmann::json_sax<Json> {
 public:
  void read(std::string_view text);

 protected:
  // Anything but a string, an object or an array.
  virtual void scalar(const Json& value) = 0;

 private:
  bool null() final { return take(nullptr); }
  bool boolean(bool value) final { return take(value); }
  bool number_integer(int64_t value) final { return take(value); }
  bool number_unsigned(uint64_t value) final { return take(value); }
  bool number_float(double value, const std::string& /*text*/) final { return take(value); }
  bool binary(binary_t& /*bytes*/) final { return false; }
  bool parse_error(size_t at, const std::string& token, const Json::exception& error) final;
  bool take(const Json& value);
};

// As a JSON string.
std::string json_string(std::string_view text);

// Indented, with a final newline.
std::string dump_json(const Json& value);

// The start of a value's text, for a message.
std::string excerpt(const Json& value);

// These fail with a message that names `what`.
int64_t as_integer(const Json& value, std::string_view what);
const std::string& as_text(const Json& value, std::string_view what);
Shape as_shape(const Json& value);
const Json& member(const Json& object, std::string_view key);

}  // namespace isobit::tools
