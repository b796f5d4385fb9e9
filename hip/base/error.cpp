#include "base/error.h"

#include <array>
#include <cstdio>
#include <new>

namespace isobit {
namespace {

// A fixed buffer, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error{};

isobit_status record(isobit_status status, const char* function, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s: %s", function, message);
  return status;
}

}  // namespace

void Piece::append_to(std::string& message) const {
  switch (kind_) {
    case Kind::kText:
      message += text_;
      break;
    case Kind::kSigned:
      message += std::to_string(static_cast<int64_t>(number_));
      break;
    case Kind::kUnsigned:
      message += std::to_string(number_);
      break;
  }
}

std::string join_pieces(std::initializer_list<Piece> pieces) {
  std::string message;
  for (const Piece& piece : pieces) piece.append_to(message);
  return message;
}

void throw_error(isobit_status status, std::initializer_list<Piece> pieces) {
  throw Error(status, join_pieces(pieces));
}

isobit_status record_current_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(error.status(), function, error.what());
  } catch (const std::bad_alloc&) {
    return record(ISOBIT_OUT_OF_MEMORY, function, "out of host memory");
  } catch (const std::exception& error) {
    return record(ISOBIT_INTERNAL_ERROR, function, error.what());
  } catch (...) {
    return record(ISOBIT_INTERNAL_ERROR, function, "unknown exception");
  }
}

}  // namespace isobit

const char* isobit_last_error() { return isobit::last_error.data(); }
