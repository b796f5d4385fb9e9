// A header may list a million tensors. A tree of JSON values would take ten times the memory of its
// text, and building one for each tensor would double the time, so this follows the parser's
// events.
#include "files/header_parser.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "files/json.h"

namespace isobit::tools {
namespace {

// The members of a tensor's entry. Any others are passed over, as safetensors itself does.
struct Entry {
  std::optional<std::string> type;
  std::optional<Shape> shape;
  std::optional<Shape> offsets;
};

StoredTensor checked(Entry entry, int64_t data_start, int64_t data_bytes) {
  require(entry.type.has_value(), "'dtype' is missing");
  require(entry.shape.has_value(), "'shape' is missing");
  require(entry.offsets.has_value(), "'data_offsets' is missing");
  StoredTensor tensor{std::move(*entry.type), std::move(*entry.shape)};
  tensor.bytes = byte_count(tensor.type, tensor.shape);
  require(entry.offsets->size() == 2, "data_offsets is not a pair");
  const int64_t begin = entry.offsets->front();
  const int64_t end = entry.offsets->back();
  require(begin >= 0 && begin <= end, "data_offsets [", begin, ", ", end, "] are not in order");
  require(end <= data_bytes, "data_offsets pass the end of the file by ", end - data_bytes,
          " bytes; the file is truncated or its header is wrong");
  if (end - begin != tensor.bytes) {
    fail(ISOBIT_INVALID_ARGUMENT, "shape ", to_string(tensor.shape), " of ", tensor.type, " needs ",
         tensor.bytes, " bytes, but data_offsets give ", end - begin);
  }
  tensor.offset = data_start + begin;
  return tensor;
}

// At depth 1 the keys are tensors' names, at 2 the fields of an entry, and at 3 come its numbers.
class HeaderParser final : JsonEvents {
 public:
  HeaderParser(int64_t data_start, int64_t data_bytes)
      : data_start_(data_start), data_bytes_(data_bytes) {}

  Header parse(std::string_view text) {
    try {
      read(text);
    } catch (const Error& error) {
      if (!name_ || in_metadata_) throw;
      fail(error.status(), "tensor '", *name_, "': ", error.what());
    }
    return std::move(header_);
  }

 private:
  bool key(std::string& text) override {
    if (depth_ == 2) field_ = text;
    if (depth_ != 1) return true;
    in_metadata_ = text == kMetadataKey;
    require(!in_metadata_ || !std::exchange(has_metadata_, true), "the JSON object repeats a key");
    name_ = text;
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (depth_ >= 2) refuse_unless_unknown("an object");
    ++depth_;
    return true;
  }

  bool end_object() override {
    if (--depth_ != 1) return true;
    if (!in_metadata_) {
      const size_t before = header_.tensors.size();
      // Most writers sort the names.
      header_.tensors.try_emplace(header_.tensors.end(), *name_,
                                  checked(std::exchange(entry_, {}), data_start_, data_bytes_));
      require(header_.tensors.size() > before, "the JSON object repeats a key");
    }
    name_.reset();
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (depth_ == 2 && numbers() != nullptr) {
      numbers()->emplace().reserve(2);
    } else {
      refuse_unless_unknown("a list");
    }
    ++depth_;
    return true;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == 2 && in_metadata_) {
      header_.metadata[field_] = text;
    } else if (depth_ == 2 && field_ == "dtype") {
      entry_.type = text;
    } else {
      refuse_unless_unknown("a string");
    }
    return true;
  }

  void scalar(const Json& value) override {
    if (depth_ == 3 && numbers() != nullptr) {
      Shape& list = **numbers();
      require(list.size() < 64, field_, " has over 64 extents");
      list.push_back(as_integer(value, field_ == "shape" ? "an extent of shape" : "an offset"));
    } else if (!(depth_ == 1 && in_metadata_ && value.is_null())) {
      refuse_unless_unknown(excerpt(value));
    }
  }

  // The list that the current field fills, if it is one.
  std::optional<Shape>* numbers() {
    if (in_metadata_) return nullptr;
    if (field_ == "shape") return &entry_.shape;
    return field_ == "data_offsets" ? &entry_.offsets : nullptr;
  }

  // For a value where the format has no place for one of its kind.
  void refuse_unless_unknown(std::string_view value) {
    require(depth_ > 0, "the JSON is not an object");
    require(depth_ > 1, in_metadata_ ? kMetadataKey : "its entry", " is not an object");
    require(!in_metadata_, "metadata '", field_, "' is ", value, ", not a string");
    require(field_ != "dtype", "dtype is ", value, ", not a string");
    require(numbers() == nullptr, field_, " has ", value, ", but must be a list of integers");
  }

  int64_t data_start_;
  int64_t data_bytes_;
  Header header_;
  int depth_ = 0;
  std::optional<std::string> name_;
  std::string field_;
  Entry entry_;
  bool in_metadata_ = false;
  bool has_metadata_ = false;
};

}  // namespace

Header parse_header_text(std::string_view text, int64_t data_start, int64_t data_bytes) {
  return HeaderParser(data_start, data_bytes).parse(text);
}

}  // namespace isobit::tools
