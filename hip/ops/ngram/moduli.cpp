// Engram's table sizes, on the host.
#include <set>
#include <vector>

#include "base/arguments.h"
#include "isobit/ngram.h"
#include "numerics/indexing.h"

namespace isobit {
namespace {

// These keep trial division quick, and are far beyond any table that fits in memory.
constexpr int64_t kMaxBase = int64_t{1} << 40;
constexpr int64_t kMaxModuli = 1 << 16;

bool is_prime(int64_t n) {
  if (n < 4) return n > 1;
  if (n % 2 == 0 || n % 3 == 0) return false;
  for (int64_t divisor = 5; divisor * divisor <= n; divisor += 6) {
    if (n % divisor == 0 || n % (divisor + 2) == 0) return false;
  }
  return true;
}

std::vector<int64_t> checked_bases(const isobit_engram_moduli_args& args) {
  require(args.bases == nullptr || args.base == 0, "base and bases are both set; give one of them");
  std::vector<int64_t> bases(args.orders, args.base);
  for (int64_t n = 0; n < args.orders; ++n) {
    if (args.bases != nullptr) bases[n] = load_unaligned<int64_t>(args.bases, n);
    require(bases[n] >= 1 && bases[n] <= kMaxBase,
            args.bases == nullptr ? "base" : concat("bases[", n, "]"), " is ", bases[n],
            "; it must be from 1 to 2^40");
  }
  return bases;
}

void write_moduli(const isobit_engram_moduli_args& args) {
  require_size(args.layers, "layers");
  require_size(args.orders, "orders");
  require_size(args.heads, "heads");
  const int64_t columns = require_product(args.orders, args.heads, "orders x heads");
  const int64_t total = require_product(args.layers, columns, "layers x orders x heads");
  require(total <= kMaxModuli, "layers x orders x heads is ", total, ", over ", kMaxModuli);
  if (total == 0) return;
  require_pointer(args.moduli, "moduli");

  // Every prime from a base up to its candidate is used, so the search never goes back.
  std::vector<int64_t> candidates = checked_bases(args);
  std::set<int64_t> used;
  for (int64_t layer = 0; layer < args.layers; ++layer) {
    int64_t rows = 0;
    for (int64_t column = 0; column < columns; ++column) {
      int64_t& prime = candidates[column / args.heads];
      while (used.contains(prime) || !is_prime(prime)) ++prime;
      used.insert(prime);
      const int64_t at = layer * columns + column;
      store_unaligned(args.moduli, at, prime);
      if (args.row_offsets != nullptr) store_unaligned(args.row_offsets, at, rows);
      rows += prime;
    }
    if (args.table_rows != nullptr) store_unaligned(args.table_rows, layer, rows);
  }
}

}  // namespace
}  // namespace isobit

isobit_status isobit_engram_moduli(const isobit_engram_moduli_args* args) {
  return isobit::guarded(__func__, [&] { isobit::write_moduli(isobit::read_struct(args)); });
}
