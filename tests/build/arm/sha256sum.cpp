// Sha256 by the host's sha256sum, since a cross build has no OpenSSL.
#include <array>
#include <cstdio>

#include "base/error.h"
#include "files/sha256.h"

// The bytes so far, in a file without a name.
struct evp_md_ctx_st {  // NOLINT(readability-identifier-naming)
  std::FILE* file = std::tmpfile();
};

namespace isobit::tools {

Sha256::Sha256()
    : state_(new evp_md_ctx_st, [](evp_md_ctx_st* state) {
        if (state->file != nullptr) std::fclose(state->file);
        delete state;
      }) {
  require(state_->file != nullptr, "cannot make a temporary file");
}

Sha256& Sha256::add(std::span<const uint8_t> bytes) {
  return add({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Sha256& Sha256::add(std::string_view text) {
  require(text.empty() || std::fwrite(text.data(), text.size(), 1, state_->file) == 1,
          "cannot write to a temporary file");
  return *this;
}

std::string Sha256::finish() {
  require(std::fflush(state_->file) == 0, "cannot write to a temporary file");
  const std::string command = concat("sha256sum /dev/fd/", fileno(state_->file));
  std::FILE* output = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  require(output != nullptr, "cannot start sha256sum");
  std::array<char, 64> digest{};
  const bool whole = std::fread(digest.data(), digest.size(), 1, output) == 1;
  require(pclose(output) == 0 && whole, "sha256sum failed");
  return {digest.begin(), digest.end()};
}

}  // namespace isobit::tools
