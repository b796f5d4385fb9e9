// Instructions that move values between lanes, or between a lane and the scalar registers.
#include <algorithm>

#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

Step decode_read_lane(const Statement& statement) {
  const int to = statement.scalar(0);
  const int from = statement.vector(1);
  if (statement.name == "v_readfirstlane_b32") {
    return
        [=](Wave& wave) { wave.scalars[to] = wave.row(from)[std::countr_zero(wave.exec()) % 64]; };
  }
  return [=, lane = statement.uniform(2)](Wave& wave) {
    wave.scalars[to] = wave.row(from)[lane.read(wave) % wave.lanes];
  };
}

Step decode_write_lane(const Statement& statement) {
  return [to = statement.vector(0), value = statement.uniform(1), lane = statement.uniform(2)](
             Wave& wave) { wave.row(to)[lane.read(wave) % wave.lanes] = value.read(wave); };
}

// Each active lane takes the value of lane source(wave, lane), or 0 if that one is inactive.
template <class SourceLane>
Step pull(int to, int from, SourceLane source) {
  return [=](Wave& wave) {
    const u64 exec = wave.exec();
    u32 values[kRow];
    for (int lane = 0; lane < wave.lanes; ++lane) {
      values[lane] = (exec >> lane & 1) != 0 ? wave.row(from)[lane] : 0;
    }
    for_each_lane(exec, [&](int lane) { wave.row(to)[lane] = values[source(wave, lane)]; });
  };
}

Step decode_permute(Statement& statement) {
  const int addresses = statement.vector(1);
  const u32 offset = statement.take_integer("offset");
  return pull(statement.vector(0), statement.vector(2), [=](Wave& wave, int lane) {
    return (wave.row(addresses)[lane] + offset) / 4 & (wave.lanes - 1);
  });
}

// LLVM's text for the pattern has many forms, so it is read from the instruction's low 16 bits.
Step decode_swizzle(Statement& statement, u32 pattern) {
  statement.take("offset");
  if (pattern >= 0xc000) fail("unknown kind of swizzle");
  return pull(statement.vector(0), statement.vector(1), [=](Wave& /*wave*/, u32 lane) {
    if (pattern >= 0x8000) return lane / 4 * 4 + (pattern >> lane % 4 * 2 & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

// Within each run of 16 lanes, or from the other run. op_sel's first bit reads inactive lanes too,
// and its second gives 0 for them where the lane would keep its value.
Step decode_permute_rows(Statement& statement) {
  const int other = statement.name == "v_permlanex16_b32" ? 16 : 0;
  const u32 options = statement.take_bits("op_sel");
  return [=, to = statement.vector(0), from = statement.vector(1), low = statement.uniform(2),
          high = statement.uniform(3)](Wave& wave) {
    const u64 selectors = static_cast<u32>(low.read(wave)) | high.read(wave) << 32;
    u32 values[kRow];
    std::copy_n(wave.row(from), kRow, values);
    for_each_lane(wave.exec(), [&](int lane) {
      const u64 source = ((lane & 16) ^ other) + (selectors >> lane % 16 * 4 & 15);
      const bool exists = (options & 1) != 0 || (wave.exec() >> source & 1) != 0;
      if (exists || (options & 2) != 0) wave.row(to)[lane] = exists ? values[source] : 0;
    });
  };
}

}  // namespace

Step decode_exchange(Statement& statement, const Place& place) {
  const std::string_view name = statement.name;
  if (is_one_of(name, "v_readlane_b32 v_readfirstlane_b32")) return decode_read_lane(statement);
  if (name == "v_writelane_b32") return decode_write_lane(statement);
  if (name == "ds_bpermute_b32") return decode_permute(statement);
  if (name == "ds_swizzle_b32") return decode_swizzle(statement, *at_address<u16>(place.address));
  if (is_one_of(name, "v_permlane16_b32 v_permlanex16_b32")) return decode_permute_rows(statement);
  return {};
}

}  // namespace isobit::interpreter
