// Integer atomics, lane after lane. Those on floats are left unknown: their order changes results.
#include <algorithm>
#include <cstring>

#include "interpreter/address.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

// Values of 32 bits are widened with their sign, which keeps both of their orders.
struct Update {
  std::string_view names;
  u64 (*apply)(u64 old, u64 given);
};

constexpr Update kUpdates[] = {
    {"add add_u", [](u64 old, u64 given) { return old + given; }},
    {"sub sub_u", [](u64 old, u64 given) { return old - given; }},
    {"and and_b", [](u64 old, u64 given) { return old & given; }},
    {"or or_b", [](u64 old, u64 given) { return old | given; }},
    {"xor xor_b", [](u64 old, u64 given) { return old ^ given; }},
    {"swap swap_b", [](u64 /*old*/, u64 given) { return given; }},
    {"inc inc_u", [](u64 old, u64 given) { return old >= given ? 0 : old + 1; }},
    {"umin min_u", [](u64 old, u64 given) { return std::min(old, given); }},
    {"umax max_u", [](u64 old, u64 given) { return std::max(old, given); }},
    {"smin min_i", [](u64 old, u64 given) -> u64 { return std::min<i64>(old, given); }},
    {"smax max_i", [](u64 old, u64 given) -> u64 { return std::max<i64>(old, given); }},
};

}  // namespace

Step decode_atomic(Statement& statement, Space space, std::string_view operation) {
  take_prefix(operation, "atomic_");
  const bool wide = take_suffix(operation, "64") || take_suffix(operation, "_x2");
  take_suffix(operation, "32");
  std::string name(operation);
  if (const size_t at = name.find("_rtn"); at != std::string::npos) name.erase(at, 4);
  const Update* update =
      std::ranges::find_if(kUpdates, [&](const Update& one) { return is_one_of(name, one.names); });
  if (update == std::end(kUpdates)) return {};

  const bool returns = statement.operands.size() == (space == Space::kGlobal ? 4 : 3);
  const int to = statement.vector(0);
  const int data = statement.vector(returns ? 2 : 1);
  const Address address = Address::take_from(statement, space, returns ? 1 : 0);
  const int bytes = wide ? 8 : 4;
  return [=](Wave& wave) {
    uint8_t* pointers[kRow];
    address.resolve(wave, bytes, pointers);
    for_each_lane(wave.exec(), [&](int lane) {
      if (reinterpret_cast<uintptr_t>(pointers[lane]) % bytes != 0) fail("an unaligned atomic");
      i64 old = 0;
      std::memcpy(&old, pointers[lane], bytes);
      const u32* given = wave.row(data);
      const u64 updated = wide ? update->apply(old, lane_value<u64>(given, lane))
                               : update->apply(static_cast<i32>(old), lane_value<i32>(given, lane));
      std::memcpy(pointers[lane], &updated, bytes);
      if (returns) wave.row(to)[lane] = old;
      if (returns && wide) wave.row(to + 1)[lane] = old >> 32;
    });
  };
}

}  // namespace isobit::interpreter
