#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace isobit::tools {

class Sha256 {
 public:
  Sha256();

  Sha256& add(std::span<const uint8_t> bytes);
  Sha256& add(std::string_view text);

  // The digest in hexadecimal. Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

}  // namespace isobit::tools
