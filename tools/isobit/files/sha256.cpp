#include "files/sha256.h"

#include <openssl/evp.h>

#include <array>

#include "base/error.h"

namespace isobit::tools {
namespace {

void must(bool succeeded) {
  if (!succeeded) fail(ISOBIT_INTERNAL_ERROR, "OpenSSL could not compute a SHA-256 digest");
}

}  // namespace

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  must(state_ && EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) == 1);
}

Sha256& Sha256::add(std::span<const uint8_t> bytes) {
  must(EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Sha256& Sha256::add(std::string_view text) {
  return add({reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

std::string Sha256::finish() {
  std::array<unsigned char, 32> digest{};
  must(EVP_DigestFinal_ex(state_.get(), digest.data(), nullptr) == 1);
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

}  // namespace isobit::tools
