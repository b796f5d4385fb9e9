#include "interpreter/address.h"

#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

uint8_t* in_shared(const Wave& wave, u32 address, int bytes) {
  if (u64{address} + bytes > wave.shared.size()) {
    fail("outside the block's shared memory: byte ", std::to_string(address));
  }
  return wave.shared.data() + address;
}

}  // namespace

void take_cache_policy(Statement& statement) {
  for (const std::string_view key : {"glc", "slc", "dlc", "sc0", "sc1", "nt", "th", "scope"}) {
    statement.take(key);
  }
}

Address Address::take_from(Statement& statement, Space space, size_t position) {
  take_cache_policy(statement);
  const bool has_base = has_base_operand(space) && statement.operands.back() != "off";
  return {space, statement.operands.at(position) == "off" ? -1 : statement.vector(position),
          has_base ? statement.scalar(statement.operands.size() - 1) : kNull,
          statement.take_integer("offset")};
}

void Address::resolve(Wave& wave, int bytes, uint8_t* (&pointers)[kRow]) const {
  if (space == Space::kScratch) {
    const size_t size = wave.scratch.size() / wave.lanes;
    const u32 base = (scalar == kNull ? 0 : wave.scalars[scalar]) + offset;
    return for_each_lane(wave.exec(), [&](int lane) {
      const u32 address = base + (vector < 0 ? 0 : wave.row(vector)[lane]);
      if (u64{address} + bytes > size) fail("outside the lane's scratch memory");
      pointers[lane] = &wave.scratch[lane * size + address];
    });
  }
  const u32* row = wave.row(vector);
  if (space == Space::kShared) {
    for_each_lane(wave.exec(),
                  [&](int lane) { pointers[lane] = in_shared(wave, row[lane] + offset, bytes); });
  } else if (scalar != kNull) {
    const u64 base = wave.scalar(scalar, true) + offset;
    for (int lane = 0; lane < wave.lanes; ++lane) pointers[lane] = at_address(base + row[lane]);
  } else {
    for (int lane = 0; lane < wave.lanes; ++lane) {
      pointers[lane] = at_address(lane_value<u64>(row, lane) + offset);
    }
  }
  if (space != Space::kFlat) return;
  for_each_lane(wave.exec(), [&](int lane) {
    if (row[kRow + lane] == kSharedBase >> 32) {
      pointers[lane] = in_shared(wave, row[lane] + offset, bytes);
    }
  });
}

}  // namespace isobit::interpreter
