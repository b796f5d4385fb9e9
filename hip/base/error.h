// Inside the library a failure is an exception. `guarded` turns it into a status at the C boundary.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "isobit/core.hpp"

namespace isobit {

// Text or a number within a message. It allocates nothing until the message is joined.
class Piece {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Piece(const char* text) : text_(text) {}
  Piece(std::string_view text) : text_(text) {}
  Piece(const std::string& text) : text_(text) {}
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  Piece(Integer number)
      : number_(static_cast<uint64_t>(number)),
        kind_(std::is_signed_v<Integer> ? Kind::kSigned : Kind::kUnsigned) {}
  // NOLINTEND(google-explicit-constructor)

  void append_to(std::string& message) const;

 private:
  enum class Kind { kText, kSigned, kUnsigned };
  std::string_view text_;
  uint64_t number_ = 0;
  Kind kind_ = Kind::kText;
};

std::string join_pieces(std::initializer_list<Piece> pieces);
[[noreturn]] void throw_error(isobit_status status, std::initializer_list<Piece> pieces);

template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  return join_pieces({Piece(pieces)...});
}

template <class... Pieces>
[[noreturn]] void fail(isobit_status status, const Pieces&... pieces) {
  throw_error(status, {Piece(pieces)...});
}

// The message must name the argument.
template <class... Pieces>
void require(bool condition, const Pieces&... pieces) {
  if (!condition) fail(ISOBIT_INVALID_ARGUMENT, pieces...);
}

// Stores the exception being handled as this thread's last error.
isobit_status record_current_exception(const char* function) noexcept;

template <class Body>
isobit_status guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return ISOBIT_OK;
  } catch (...) {
    return record_current_exception(function);
  }
}

}  // namespace isobit
