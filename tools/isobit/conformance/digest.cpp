#include "conformance/digest.h"

#include <openssl/evp.h>

#include <array>
#include <memory>

#include "base/error.h"

namespace isobit::tools {

std::string digest_of(const Tensors& tensors) {
  const auto must = [](bool succeeded) {
    if (!succeeded) fail(ISOBIT_INTERNAL_ERROR, "OpenSSL could not compute a SHA-256 digest");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  must(hash && EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1);
  for (const auto& [name, tensor] : tensors) {
    const std::string line = concat(name, " ", tensor.type, " ", to_string(tensor.shape), "\n");
    must(EVP_DigestUpdate(hash.get(), line.data(), line.size()) == 1);
    must(EVP_DigestUpdate(hash.get(), tensor.bytes.data(), tensor.bytes.size()) == 1);
  }
  std::array<unsigned char, 32> digest{};
  must(EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr) == 1);
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

}  // namespace isobit::tools
