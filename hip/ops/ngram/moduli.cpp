// Engram's table sizes, on the host.
#include <set>
#include <vector>

#include "base/description/checker.h"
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

void describe_moduli(Layout& d) {
  using Args = isobit_engram_moduli_args;
  d.count(FIELD(layers));
  d.count(FIELD(orders));
  d.count(FIELD(heads));
  d.rule(concat("layers * orders * heads <= ", kMaxModuli),
         concat("layers x orders x heads is {layers * orders * heads}, over ", kMaxModuli));
  d.number(FIELD(base));
  d.input(FIELD(bases), "i64", "orders").optional();
  d.output(FIELD(moduli), "i64", "layers, orders * heads");
  d.output(FIELD(row_offsets), "i64", "layers, orders * heads").optional();
  d.output(FIELD(table_rows), "i64", "layers").optional();
  for (const char* output : {"moduli", "row_offsets", "table_rows"}) d.may_overlap(output, "bases");
}

void write_moduli(const isobit_engram_moduli_args* given) {
  static const CheckedStruct<isobit_engram_moduli_args> checks(describe_moduli, "args");
  const isobit_engram_moduli_args args = checks.read_with_tensors(given);
  if (args.layers == 0 || args.orders == 0 || args.heads == 0) return;
  const int64_t columns = args.orders * args.heads;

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
  return isobit::guarded(__func__, [&] { isobit::write_moduli(args); });
}
