// Moves, selections, logic and shifts.
#include "interpreter/arithmetic.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

// Bit 4 a + 2 b + c of the table is the result for those three bits.
constexpr u32 by_truth_table(u32 a, u32 b, u32 c, u32 table) {
  const auto term = [&](int row) {
    return ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c) &
           -(table >> row & 1);
  };
  return term(0) | term(1) | term(2) | term(3) | term(4) | term(5) | term(6) | term(7);
}

// Selectors 0 to 7 take a byte, 8 to 11 spread the sign of a 16-bit half, 12 is 0, and the rest
// 255.
constexpr u32 permuted_bytes(u32 high, u32 low, u32 selectors) {
  const auto byte = [&](int at) {
    const u32 selector = selectors >> at & 0xff;
    const u32 plain = ((selector & 4) != 0 ? high : low) >> 8 * (selector & 3);
    const u32 sign = -(((selector & 2) != 0 ? high : low) >> (15 + 16 * (selector & 1)) & 1);
    return ((selector < 8 ? plain : selector < 12 ? sign : selector == 12 ? 0 : ~0U) & 0xff) << at;
  };
  return byte(0) | byte(8) | byte(16) | byte(24);
}

constexpr u32 funnel(u32 high, u32 low, u32 shift) {
  return low >> shift | high << 1 << (31 - shift);
}

constexpr u32 count_below(u64 mask, Lane lane) {
  return std::popcount(mask & low_bits<u64>(bits_of(lane)));
}

constexpr VectorMeaning kBitMeanings[] = {
    vector("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32",
           [](u32 a) { return a; }),
    vector("v_mov_b16", [](u16 a) { return a; }),
    vector("v_mov_b64", [](u64 a) { return a; }),
    vector("v_cndmask_b32", [](u32 a, u32 b, Bit c) { return c == Bit::kSet ? b : a; }),
    vector("v_cndmask_b16", [](u16 a, u16 b, Bit c) { return c == Bit::kSet ? b : a; }),

    vector("v_not_b32", [](u32 a) { return ~a; }),
    vector("v_and_b32", [](u32 a, u32 b) { return a & b; }),
    vector("v_or_b32", [](u32 a, u32 b) { return a | b; }),
    vector("v_xor_b32", [](u32 a, u32 b) { return a ^ b; }),
    vector("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); }),
    vector("v_not_b16", [](u16 a) -> u16 { return ~a; }),
    vector("v_and_b16", [](u16 a, u16 b) -> u16 { return a & b; }),
    vector("v_or_b16", [](u16 a, u16 b) -> u16 { return a | b; }),
    vector("v_xor_b16", [](u16 a, u16 b) -> u16 { return a ^ b; }),
    vector("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; }),
    vector("v_xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; }),
    vector("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; }),
    vector("v_bfi_b32", [](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); }),
    vector("v_bitop3_b32", [](u32 a, u32 b, u32 c, u32 t) { return by_truth_table(a, b, c, t); }),
    vector("v_bitop3_b16",
           [](u16 a, u16 b, u16 c, u32 t) -> u16 { return by_truth_table(a, b, c, t); }),

    vector("v_lshlrev_b16", [](u16 by, u16 a) -> u16 { return u32{a} << by % 16; }),
    vector("v_lshrrev_b16", [](u16 by, u16 a) -> u16 { return a >> by % 16; }),
    vector("v_ashrrev_i16", [](u16 by, i16 a) -> i16 { return a >> by % 16; }),
    vector("v_lshlrev_b32", [](u32 by, u32 a) { return a << by % 32; }),
    vector("v_lshrrev_b32", [](u32 by, u32 a) { return a >> by % 32; }),
    vector("v_ashrrev_i32", [](u32 by, i32 a) { return a >> by % 32; }),
    vector("v_lshlrev_b64", [](u32 by, u64 a) { return a << by % 64; }),
    vector("v_lshrrev_b64", [](u32 by, u64 a) { return a >> by % 64; }),
    vector("v_ashrrev_i64", [](u32 by, i64 a) { return a >> by % 64; }),
    vector("v_lshl_or_b32", [](u32 a, u32 by, u32 c) { return a << by % 32 | c; }),
    vector("v_alignbit_b32", [](u32 a, u32 b, u32 by) { return funnel(a, b, by % 32); }),
    vector("v_alignbyte_b32", [](u32 a, u32 b, u32 by) { return funnel(a, b, by % 4 * 8); }),
    vector("v_bfe_u32", [](u32 a, u32 b, u32 c) { return bit_field(a, b % 32, c % 32); }),
    vector("v_bfe_i32", [](i32 a, u32 b, u32 c) { return bit_field(a, b % 32, c % 32); }),
    vector("v_bfm_b32", [](u32 a, u32 b) { return low_bits<u32>(a % 32) << b % 32; }),
    vector("v_bfrev_b32", [](u32 a) { return reversed(a); }),
    vector("v_perm_b32", [](u32 a, u32 b, u32 c) { return permuted_bytes(a, b, c); }),

    vector("v_ffbh_u32 v_clz_i32_u32", [](u32 a) { return zeros_above(a); }),
    vector("v_ffbl_b32 v_ctz_i32_b32", [](u32 a) { return zeros_below(a); }),
    vector("v_ffbh_i32 v_cls_i32", [](i32 a) { return sign_bits(a); }),
    vector("v_bcnt_u32_b32", [](u32 a, u32 b) { return std::popcount(a) + b; }),
    vector("v_mbcnt_lo_u32_b32", [](u32 a, u32 b, Lane lane) { return count_below(a, lane) + b; }),
    vector("v_mbcnt_hi_u32_b32",
           [](u32 a, u32 b, Lane lane) { return count_below(u64{a} << 32, lane) + b; }),
};

}  // namespace

std::span<const VectorMeaning> bit_meanings() { return kBitMeanings; }

}  // namespace isobit::interpreter
