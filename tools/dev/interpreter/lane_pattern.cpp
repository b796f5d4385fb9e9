#include "interpreter/lane_pattern.h"

namespace isobit::interpreter {
namespace {

// A row is 16 lanes, and a bank 4.
struct Control {
  std::string_view name;
  int (*source)(int lane, int argument);
};

constexpr Control kControls[] = {
    {"quad_perm", [](int lane, int fields) { return lane / 4 * 4 + (fields >> lane % 4 * 2 & 3); }},
    {"row_shl", [](int lane, int by) { return lane % 16 + by < 16 ? lane + by : -1; }},
    {"row_shr", [](int lane, int by) { return lane % 16 >= by ? lane - by : -1; }},
    {"row_ror", [](int lane, int by) { return lane / 16 * 16 + (lane + 16 - by) % 16; }},
    {"row_mirror", [](int lane, int /*none*/) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int /*none*/) { return lane ^ 7; }},
    {"row_xmask", [](int lane, int mask) { return lane ^ mask; }},
    {"row_share", [](int lane, int which) { return lane / 16 * 16 + which; }},
    {"row_newbcast", [](int lane, int which) { return lane / 16 * 16 + which; }},
    {"row_bcast", [](int lane, int last) { return lane / (last + 1) * (last + 1) - 1; }},
    {"wave_shl", [](int lane, int /*one*/) { return lane < 63 ? lane + 1 : -1; }},
    {"wave_shr", [](int lane, int /*one*/) { return lane - 1; }},
};

}  // namespace

std::optional<LanePattern> LanePattern::take_from(Statement& statement) {
  const i64 rows = statement.take_integer("row_mask", -1);
  if (rows < 0) return std::nullopt;
  const i64 banks = statement.take_integer("bank_mask");
  LanePattern pattern;
  pattern.zero_if_missing_ = statement.take("bound_ctrl").has_value();
  pattern.reads_inactive_ = statement.take_integer("fi") != 0;
  for (const Control& control : kControls) {
    const auto text = statement.take(control.name);
    if (!text) continue;
    const int argument = static_cast<int>(parse_list(*text, 2));
    for (int lane = 0; lane < kRow; ++lane) {
      pattern.from_[lane] = static_cast<int8_t>(control.source(lane, argument));
      pattern.enabled_ |= static_cast<u64>(rows >> lane / 16 & banks >> lane / 4 % 4 & 1) << lane;
    }
  }
  return pattern;
}

u64 LanePattern::gather(u32* to, const u32* row, u64 exec) const {
  u64 written = 0;
  for (int lane = 0; lane < kRow; ++lane) {
    const int from = from_[lane];
    const bool exists = from >= 0 && (reads_inactive_ || (exec >> from & 1) != 0);
    to[lane] = exists ? row[from] : 0;
    written |= u64{exists || zero_if_missing_} << lane;
  }
  return written & enabled_ & exec;
}

}  // namespace isobit::interpreter
