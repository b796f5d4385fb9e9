// Turns each encoding of the vector unit's arithmetic into one operation, or a pair of them.
#include "interpreter/catalogue.h"
#include "interpreter/decode.h"
#include "interpreter/operation.h"

namespace isobit::interpreter {
namespace {

constexpr Field half_of(bool high) { return {high ? 16 : 0, 16}; }
constexpr bool has_bit(u32 bits, int position) { return (bits >> position & 1) != 0; }

const VectorMeaning* find_vector(std::string_view name) {
  static const Catalogue<VectorMeaning> catalogue{integer_meanings(), bit_meanings(),
                                                  float_meanings(), conversion_meanings(),
                                                  division_meanings()};
  return catalogue.find(name);
}

// CDNA's older instructions clear the other half of a 16-bit result's register.
bool keeps_other_half(const Statement& statement) {
  if (!is_cdna(statement.generation)) return true;
  return is_one_of(statement.name, "v_add_i16 v_sub_i16") ||
         (statement.operands.size() == 4 && statement.name != "v_mad_legacy_u16");
}

// The last source of some meanings is a part of the instruction itself.
std::optional<u32> take_setting(Statement& statement, std::string& name) {
  if (name.starts_with("v_bitop3")) return statement.take_integer("bitop3");
  if (name.starts_with("v_fma_mix")) return statement.take_bits("op_sel_hi");
  if (name == "v_dot4_i32_iu8") return statement.take_bits("neg_lo");
  return take_relation(name);
}

// Binds the operands to the meaning called `name`. The result has no meaning if there is none.
Operation bind(Statement& statement, std::string name) {
  const bool sets_exec = name.starts_with("v_cmpx_") && !is_cdna(statement.generation);
  if (sets_exec) name.erase(name.find('x'), 1);
  const std::optional<u32> setting = take_setting(statement, name);
  Operation operation{.meaning = find_vector(name)};
  if (operation.meaning != nullptr && statement.take("clamp")) {
    operation.clamps = operation.meaning->signature.result == Type::kF32;
    if (!operation.clamps) operation.meaning = find_vector(name + "+clamp");
  }
  if (operation.meaning == nullptr) return operation;

  const Signature& signature = operation.meaning->signature;
  size_t position = 0;
  if (signature.result != Type::kNone) {
    const Operand to = parse_operand(statement.operands.at(position++), signature.result);
    operation.destination.index = to.index;
    if (is_narrow(signature.result)) {
      operation.destination = {to.index, half_of(to.high_half), keeps_other_half(statement)};
    }
  }
  if (signature.has_flag) operation.flags_to = sets_exec ? kExec : statement.scalar(position++);
  for (int i = 0; i < signature.count; ++i) {
    Source& source = operation.sources[i];
    source.type = signature.sources[i];
    if (position < statement.operands.size()) {
      source.operand = parse_operand(statement.operands[position++], source.type);
    } else if (setting) {
      source.operand.value = *setting;
    } else if (source.type != Type::kLane) {
      source.operand =
          parse_operand(source.type == Type::kBit ? "vcc" : statement.operands[0], source.type);
    }
    if (source.operand.high_half) source.field = half_of(true);
  }
  statement.expect_operands(position);
  return operation;
}

// In a mixed-precision instruction the modifiers say which sources are f16.
void choose_precisions(const Statement& statement, Operation& operation) {
  for (int i = 0; i < 3; ++i) {
    Source& source = operation.sources[i];
    source.type = has_bit(operation.sources[3].operand.value, i) ? Type::kF16 : Type::kF32;
    source.operand = parse_operand(statement.operands.at(i + 1), source.type);
  }
  if (statement.name == "v_fma_mixhi_f16") operation.destination.field = half_of(true);
}

// op_sel has a bit for each source, and then one for the destination.
void choose_halves(Statement& statement, Operation& operation) {
  const auto list = statement.take("op_sel");
  if (!list) return;
  const u32 high = parse_list(*list, 1);
  const bool is_mixed = statement.name.starts_with("v_fma_mix");
  const int sources = static_cast<int>(list->size() / 2) - (is_mixed ? 0 : 1);
  for (int i = 0; i < sources; ++i) {
    if (!has_bit(high, i)) continue;
    if (!is_narrow(operation.sources.at(i).type)) fail("op_sel names half of a whole word");
    operation.sources[i].field = half_of(true);
  }
  if (has_bit(high, sources)) operation.destination.field = half_of(true);
}

// SDWA.
void choose_fields(Statement& statement, Operation& operation) {
  const auto choose = [&](std::string_view key, Field& field) {
    auto text = statement.take(key);
    if (!text) return;
    const int bits = take_prefix(*text, "BYTE_") ? 8 : take_prefix(*text, "WORD_") ? 16 : 32;
    field = {bits == 32 ? 0 : bits * static_cast<int>(parse_integer(*text)), bits};
  };
  choose("src0_sel", operation.sources[0].field);
  choose("src1_sel", operation.sources[1].field);
  choose("dst_sel", operation.destination.field);
  if (const auto rest = statement.take("dst_unused")) {
    if (!is_one_of(*rest, "UNUSED_PAD UNUSED_PRESERVE")) fail("unknown modifier ", *rest);
    operation.destination.keeps_rest = rest == "UNUSED_PRESERVE";
  }
}

Step pair_of(const Operation& first, const Operation& second) {
  return [=](Wave& wave) {
    Results results[2];
    const u64 lanes = first.compute(wave, results[0]);
    second.compute(wave, results[1]);
    first.commit(wave, results[0], lanes);
    second.commit(wave, results[1], lanes);
  };
}

// The halves of packed 32-bit values are registers, and those of 16-bit values are fields.
void choose_packed_half(Source& source, bool high) {
  if (is_narrow(source.type)) {
    source.field = half_of(high);
  } else if (source.operand.file != Operand::File::kConstant) {
    source.operand.index += high ? 1 : 0;
  } else if (high && source.operand.value != 0) {
    fail("the high half of a constant is unknown");
  }
}

Step decode_packed(Statement& statement, std::string_view plain_name) {
  const bool is_move = plain_name == "mov_b32";
  // A packed move takes its low half from one source, and its high half from the other.
  Operation low = bind(statement, is_move ? "v_or_b32" : std::string("v_").append(plain_name));
  if (low.meaning == nullptr) return {};
  Operation halves[] = {low, low};
  const u32 selected[] = {statement.take_bits("op_sel"), statement.take_bits("op_sel_hi", 7)};
  const u32 negated[] = {statement.take_bits("neg_lo"), statement.take_bits("neg_hi")};
  for (int half = 0; half < 2; ++half) {
    Operation& operation = halves[half];
    for (int i = 0; i < low.meaning->signature.count; ++i) {
      choose_packed_half(operation.sources[i], has_bit(selected[is_move ? 0 : half], i));
      operation.sources[i].operand.negated = has_bit(negated[half], i);
    }
    if (is_move) operation.sources[1 - half] = {};
    if (is_narrow(low.meaning->signature.result)) {
      operation.destination = {low.destination.index, half_of(half == 1), true};
    } else {
      operation.destination.index += half;
    }
  }
  return pair_of(halves[0], halves[1]);
}

Step decode_swap(Statement& statement, std::string_view width) {
  const std::string move = std::string("v_mov_").append(width);
  const Operation there = bind(statement, move);
  std::swap(statement.operands.at(0), statement.operands.at(1));
  return pair_of(there, bind(statement, move));
}

}  // namespace

Step decode_vector(Statement& statement) {
  std::string_view rest = statement.name;
  if (take_prefix(rest, "v_pk_")) return decode_packed(statement, rest);
  if (take_prefix(rest, "v_swap_")) return decode_swap(statement, rest);
  Operation operation = bind(statement, std::string(statement.name));
  if (operation.meaning == nullptr) return {};
  if (statement.name.starts_with("v_fma_mix")) choose_precisions(statement, operation);
  choose_halves(statement, operation);
  choose_fields(statement, operation);
  operation.pattern = LanePattern::take_from(statement);
  if (operation.pattern && is_wide(operation.sources[0].type)) fail("DPP on 64 bits is unknown");
  return [=](Wave& wave) {
    Results results;
    operation.commit(wave, results, operation.compute(wave, results));
  };
}

Step decode_dual(Statement& first, Statement& second) {
  const auto half = [](Statement& statement) {
    std::string_view rest = statement.name;
    take_prefix(rest, "v_dual_");
    const Operation operation = bind(statement, std::string("v_").append(rest));
    if (operation.meaning == nullptr) fail("unknown instruction ", statement.name);
    statement.check_nothing_left();
    return operation;
  };
  return pair_of(half(first), half(second));
}

}  // namespace isobit::interpreter
