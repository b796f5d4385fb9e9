// Branches, calls, barriers and the end of a wave.
#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

// All of these instructions are one word long.
u64 address_after(const Place& place) { return place.address + 4; }

Step decode_branch(const Statement& statement, const Place& place) {
  const auto jump_if = [&](auto condition) -> Step {
    const auto words = static_cast<i16>(parse_integer(statement.operands.at(0)));
    return [=, target = place.code.position_of(address_after(place) + 4 * words)](Wave& wave) {
      if (condition(wave)) wave.next = target;
    };
  };
  std::string_view name = statement.name;
  if (name == "s_branch") return jump_if([](const Wave& /*wave*/) { return true; });
  if (!take_prefix(name, "s_cbranch_")) return {};
  if (is_one_of(name, "scc0 scc1")) {
    return jump_if([wanted = name == "scc1"](const Wave& wave) { return wave.scc == wanted; });
  }
  if (!is_one_of(name, "vccz vccnz execz execnz")) return {};
  const int mask = name.starts_with("vcc") ? kVcc : kExec;
  const bool any = name.ends_with("nz");
  return jump_if([=](const Wave& wave) { return (wave.mask(mask) != 0) == any; });
}

Step decode_call(const Statement& statement, const Place& place) {
  const bool saves = statement.name != "s_setpc_b64";
  const bool jumps = statement.name != "s_getpc_b64";
  const int link = saves ? statement.scalar(0) : kNull;
  const int target = jumps ? statement.scalar(saves ? 1 : 0) : kNull;
  return [=](Wave& wave) {
    if (jumps) wave.next = place.code.position_of(wave.scalar(target, true));
    wave.set_scalar(link, true, address_after(place));
  };
}

}  // namespace

Step decode_control(Statement& statement, const Place& place) {
  const std::string_view name = statement.name;
  if (name == "s_endpgm") return [](Wave& wave) { wave.state = Wave::State::kEnded; };
  if (name == "s_trap") return [](Wave& /*wave*/) { fail("the kernel trapped"); };
  if (is_one_of(name, "s_barrier_signal s_barrier_wait")) {
    const auto barrier = static_cast<i16>(parse_integer(statement.operands.at(0)));
    if (barrier != -1) fail("only the whole block's barrier is known");
    // Arriving as late as the wait is one of the orders that the hardware allows.
    if (name == "s_barrier_signal") return [](Wave& /*wave*/) {};
  }
  if (is_one_of(name, "s_barrier s_barrier_wait")) {
    return [](Wave& wave) { wave.state = Wave::State::kAtBarrier; };
  }
  if (is_one_of(name, "s_getpc_b64 s_setpc_b64 s_swappc_b64")) return decode_call(statement, place);
  return decode_branch(statement, place);
}

}  // namespace isobit::interpreter
