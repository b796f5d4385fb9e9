#include "files/json.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "files/located.h"

namespace isobit::tools {
namespace {

constexpr auto kPythonWords = std::to_array<std::string_view>({"NaN", "Infinity", "-Infinity"});

// How such a word passes through the parser.
std::string disguised(std::string_view word) { return concat("\"\\u0000", word, "\""); }

struct Scan {
  std::string strict_text;  // Empty unless the text has one of Python's words.
  size_t top_level_keys = 0;
};

size_t string_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

// Applies the limits before the parser builds anything.
Scan scan(std::string_view text, bool limit_each_member) {
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"),
          "the text is UTF-16; save it as UTF-8");
  Scan result;
  int64_t depth = 0;
  int64_t values = 0;
  size_t copied = 0;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    const char c = text[at];
    length = c == '"' ? string_length(text.substr(at)) : 1;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (c == ',' || c == '{' || c == '[') ++values;
    if (c == ':' && depth == 1) {
      ++result.top_level_keys;
      if (limit_each_member) values = 0;
    }
    if (c == 'N' || c == 'I' || c == '-') {
      for (const std::string_view word : kPythonWords) {
        if (!text.substr(at).starts_with(word)) continue;
        result.strict_text.append(text.substr(copied, at - copied)).append(disguised(word));
        length = word.size();
        copied = at + length;
        ++values;
      }
    }
    require(depth <= kMaxJsonDepth, "JSON is nested past the limit of ", kMaxJsonDepth, " levels");
    require(values <= kMaxJsonValues, "JSON has over ", kMaxJsonValues, " values, the limit");
  }
  if (copied != 0) result.strict_text += text.substr(copied);
  return result;
}

[[noreturn]] void fail_to_parse(const Json::exception& error) {
  const std::string_view message = error.what();
  fail(ISOBIT_INVALID_ARGUMENT, "invalid JSON: ", message.substr(message.find("] ") + 2, 200));
}

}  // namespace

std::string excerpt(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace).substr(0, 60);
}

Json parse_json_object(std::string_view text) {
  const Scan scanned = scan(text, false);
  Json value;
  try {
    value = Json::parse(scanned.strict_text.empty() ? text : scanned.strict_text);
  } catch (const Json::exception& error) {
    fail_to_parse(error);
  }
  require(value.is_object(), "the JSON is not an object");
  require(value.size() == scanned.top_level_keys, "the JSON object repeats a key");
  return value;
}

void JsonEvents::read(std::string_view text) {
  const Scan scanned = scan(text, true);
  Json::sax_parse(scanned.strict_text.empty() ? text : scanned.strict_text,
                  static_cast<json_sax*>(this));
}

bool JsonEvents::take(const Json& value) {
  scalar(value);
  return true;
}

bool JsonEvents::parse_error(size_t /*at*/, const std::string& /*token*/,
                             const Json::exception& error) {
  fail_to_parse(error);
}

// Most names need no escapes, and the library's writer is slow to start.
std::string json_string(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) return concat("\"", text, "\"");
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json read_json_object(const Path& path) {
  const std::string text = read_text(path);
  return located(path.string(), [&] { return parse_json_object(text); });
}

std::string dump_json(const Json& value) {
  std::string text = value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  for (const std::string_view word : kPythonWords) {
    const std::string mark = disguised(word);
    std::string restored;
    size_t done = 0;
    for (size_t at = 0; (at = text.find(mark, done)) != std::string::npos;
         done = at + mark.size()) {
      restored.append(text, done, at - done).append(word);
    }
    text = restored.append(text, done);
  }
  return text;
}

int64_t as_integer(const Json& value, std::string_view what) {
  if (!value.is_number_integer()) {
    fail(ISOBIT_INVALID_ARGUMENT, what, " is ", excerpt(value), ", not a 64-bit integer");
  }
  require(!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX, what, " overflows");
  return value.get<int64_t>();
}

const std::string& as_text(const Json& value, std::string_view what) {
  if (!value.is_string()) {
    fail(ISOBIT_INVALID_ARGUMENT, what, " is ", excerpt(value), ", not a string");
  }
  return value.get_ref<const std::string&>();
}

Shape as_shape(const Json& value) {
  require(value.is_array() && value.size() <= 64, "shape is not a list of at most 64 extents");
  Shape shape;
  for (const Json& extent : value) shape.push_back(as_integer(extent, "an extent of shape"));
  return shape;
}

const Json& member(const Json& object, std::string_view key) {
  require(object.is_object() && object.contains(key), "'", key, "' is missing");
  return object[key];
}

}  // namespace isobit::tools
