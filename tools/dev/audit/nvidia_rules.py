"""Which PTX and SASS instructions can give other bits than the written sequence.

PTX says outright what is approximate. A library holds only its oldest architecture's PTX, though,
so the machine code of every architecture is checked too.
"""

import re
from collections.abc import Iterator
from functools import cache

from flow import Dialect, Flow, Registers
from listing import Instruction, Rule, is_on_grid, users

FLOAT = r"\.(b?f\d+|tf32|e\dm\d)"
PTX_OPCODES = [
    (r"(fma|add|sub)\..*f32\.b?f16", Rule.MIXED),
    (r".*\.(approx|full)\b", Rule.APPROXIMATE),
    (r".*\.ftz\b", Rule.FLUSH),
    (rf"(atom|red|multimem|cp\.reduce)\b.*({FLOAT}|\.cas)", Rule.ATOMIC),
    (rf"(\w+\.)?mma.*({FLOAT}|kind::(?!i8))", Rule.MATRIX),
    (rf"(add|sub|mul)(\.sat)?{FLOAT}", Rule.CONTRACTION),
    (r"cvt\..*\.b?f16\.f32", Rule.HALF_CONVERSION),
]

SASS_OPCODES = [
    (r"FH(FMA|ADD)", Rule.MIXED),
    (r"(ATOM|RED(?!UX)|U\w+RED)\w*\..*(F16|F32|F64|CAS)", Rule.ATOMIC),
    (r"MUFU", Rule.APPROXIMATE),
    # Unless it rounds away from zero, a subnormal becomes the integer 0 anyway.
    (r"U?F2I.*\.FTZ(?!.*(FLOOR|CEIL))", None),
    (r".*\.F[TM]Z", Rule.FLUSH),
    (r"(?!(UTC)?[IB]G?MMA)\w*MMA", Rule.MATRIX),
    (r"F2I.*\.B?F16", Rule.HALF_CONVERSION),
]

# The float matrix instructions that have nothing to round on linear's grid.
GRID_OPCODES = (
    r"(HMMA\.16816\.F32|HGMMA\.64x\d+x16\.F32|"
    r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.f16\.f16\.f32|"
    r"wgmma\.mma_async\.sync\.aligned\.m64n\d+k16\.f32\.f16\.f16)$"
)

# Such as lut_dequantize and matmul_pack. hip/runtime/launch.h says why they must not signal.
WRITES_WEIGHTS = r".*(quantize|_pack|_expand)$"
SIGNALS = ("PREEXIT", "griddepcontrol.launch_dependents")

# The rare paths of correctly rounded operations, and integer division.
EXACT_SUBROUTINE = r"\$__cuda_sm\w+_((div|rem)_[us]\d+|(div|rcp|sqrt)_rn(_noftz)?_f32_slowpath)$"


@cache
def rule_for(opcode: str) -> Rule | None:
    patterns = PTX_OPCODES if opcode[0].islower() else SASS_OPCODES
    return next((rule for pattern, rule in patterns if re.match(pattern, opcode)), None)


def registers(instruction: Instruction) -> Registers:
    first, _, rest = instruction.operands.partition(",")
    if "[" in first:
        first, rest = "", instruction.operands
    return Registers(*(set(re.findall(r"\bU?R\d+", text)) for text in (first, rest)))


SASS = Dialect(
    registers, copy=r"U?MOV|IMAD\.MOV|R2UR", branch=r"@\S+ BRA|BRA.*,", jump=r"BRA[^,]*$"
)


def is_in_exact_sequence(flow: Flow, at: int) -> bool:
    """Recognises ptxas's expansions of float division, integer division and square root."""
    newton_step = r"FFMA .*, -?1$"
    if flow.matches(at, r"MUFU\.RCP "):
        return flow.comes_from(at, r"U?I2F\S*\.R[PZ]") or flow.goes_to(at, newton_step)
    if flow.matches(at, r"MUFU\.RSQ "):
        return flow.goes_to(at, r"FMUL\.FTZ .*, 0\.5$", "FFMA")
    # A range check sends subnormals to a subroutine, past these two.
    if flow.matches(at, r"FMUL\.FTZ "):
        return flow.comes_from(at, r"MUFU\.RSQ ")
    if flow.matches(at, r"FADD\.FTZ .*-RZ$"):
        return flow.comes_from(at, newton_step, r"MUFU\.RCP ")
    # ptxas closes an empty group of wgmma instructions with one that has no result.
    return flow.matches(at, r"HGMMA\S* RZ,")


def check_code(symbol: str, code: list[Instruction]) -> Iterator[tuple[Rule, str]]:
    if re.search(EXACT_SUBROUTINE, symbol):
        return
    if any(re.match(WRITES_WEIGHTS, op) for op, _ in users(symbol)):
        yield from ((Rule.EARLY_SIGNAL, str(one)) for one in code if one.opcode in SIGNALS)
    flow = Flow(code, SASS)
    for at, instruction in enumerate(code):
        rule = rule_for(instruction.opcode)
        if (
            rule is Rule.MATRIX
            and is_on_grid(symbol)
            and re.match(GRID_OPCODES, instruction.opcode)
        ):
            continue
        if rule is not None and not is_in_exact_sequence(flow, at):
            yield rule, str(instruction)
