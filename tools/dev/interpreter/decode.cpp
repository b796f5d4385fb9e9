#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

// Every instruction is complete before the next one starts, and there are no caches.
bool has_no_effect(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(' '));
  return name.starts_with("s_wait") || text == "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)" ||
         is_one_of(name,
                   "s_nop v_nop s_delay_alu s_clause s_setprio s_set_inst_prefetch_distance "
                   "buffer_gl0_inv buffer_gl1_inv buffer_inv buffer_invl2 buffer_wbl2 "
                   "buffer_wbinvl1_vol global_inv global_wb");
}

}  // namespace

Step decode(std::string_view text, Generation generation, const Place& place) {
  if (has_no_effect(text)) return [](Wave& /*wave*/) {};
  constexpr std::string_view kAnd = " :: ";
  const size_t join = text.find(kAnd);
  Statement statement(text.substr(0, join), generation);
  if (join != std::string_view::npos) {
    Statement second(text.substr(join + kAnd.size()), generation);
    return decode_dual(statement, second);
  }
  Step step = decode_control(statement, place);
  if (!step) step = decode_exchange(statement, place);
  for (const auto decoder : {decode_memory, decode_matrix, decode_scalar, decode_vector}) {
    if (!step) step = decoder(statement);
  }
  if (!step) fail("unknown instruction ", statement.name);
  statement.check_nothing_left();
  return step;
}

}  // namespace isobit::interpreter
