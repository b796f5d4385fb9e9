// Gives the scalar unit's meanings their operands.
#include "interpreter/scalar.h"

#include <array>

#include "interpreter/catalogue.h"
#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

const ScalarMeaning* find_scalar(std::string_view name) {
  static const Catalogue<ScalarMeaning> catalogue{scalar_meanings()};
  return catalogue.find(name);
}

Step decode_bitwise(const Statement& statement) {
  std::string_view name = statement.name;
  const bool wide = take_suffix(name, "_b64");
  if (!wide && !take_suffix(name, "_b32")) return {};
  const bool saves_exec = take_suffix(name, "_saveexec");
  const ScalarMeaning* meaning = find_scalar(name);
  if (meaning == nullptr) return {};

  const Type type = wide ? Type::k64 : Type::k32;
  const int to = statement.scalar(0);
  const Operand a = statement.uniform(1, type);
  const Operand b = saves_exec ? parse_operand(wide ? "exec" : "exec_lo", type)
                               : statement.uniform(meaning->signature.count, type);
  return [=](Wave& wave) {
    const u64 sources[] = {a.read(wave), b.read(wave)};
    const u64 result = meaning->compute(sources).value & low_bits<u64>(wide ? 64 : 32);
    if (saves_exec) wave.set_scalar(kExec, wide, result);
    wave.set_scalar(to, wide, saves_exec ? sources[1] : result);
    wave.scc = result != 0;
  };
}

}  // namespace

Step decode_scalar(Statement& statement) {
  std::string name(statement.name);
  const std::optional<u32> relation = take_relation(name);
  const ScalarMeaning* meaning = find_scalar(name);
  if (meaning == nullptr) return decode_bitwise(statement);

  const Signature& signature = meaning->signature;
  size_t position = 0;
  const int to = signature.result == Type::kNone ? kNull : statement.scalar(position++);
  std::array<Operand, 3> operands;
  bool reads_scc = false;
  for (int i = 0; i < signature.count; ++i) {
    if (position < statement.operands.size()) {
      operands.at(i) = statement.uniform(position++, signature.sources[i]);
    } else if (relation) {
      operands.at(i).value = *relation;
    } else if (signature.sources[i] == Type::kBit) {
      reads_scc = true;
    } else {
      operands.at(i) = statement.uniform(0);
    }
  }
  statement.expect_operands(position);
  return [=](Wave& wave) {
    const u64 sources[] = {operands[0].read(wave), operands[1].read(wave),
                           reads_scc ? u64{wave.scc} : operands[2].read(wave)};
    const Flagged<u64> result = meaning->compute(sources);
    wave.set_scalar(to, is_wide(meaning->signature.result), result.value);
    if (meaning->signature.has_flag) wave.scc = result.flag;
  };
}

}  // namespace isobit::interpreter
