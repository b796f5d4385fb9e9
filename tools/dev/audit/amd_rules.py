"""Which AMD instructions and modes can give other bits than the written sequence."""

import re
from collections.abc import Iterator
from functools import cache

from amd_code import Descriptor
from flow import Dialect, Flow, Registers
from listing import Instruction, Rule, is_on_grid

# Round to nearest even, keep subnormals, and overflow to infinity.
MODES = [
    # A name, its first bit, its width, and its value.
    ("FLOAT_ROUND_MODE", 12, 4, 0),
    ("FLOAT_DENORM_MODE_32", 16, 2, 3),
    ("FLOAT_DENORM_MODE_16_64", 18, 2, 3),
    ("FP16_OVFL", 26, 1, 0),
]

ALU = r"[vs]_(dual_|pk_|s_)?"
FLOAT = r"_(b?f\d+|fp\d)"
EXACT = (
    "add|sub|subrev|mul|fma|fmac|fmaak|fmamk|ldexp|trunc|floor|ceil|rndne|pack_b32|frexp_\\w+|"
    "div_scale|div_fmas|div_fixup|(min|max|med)\\w*|cmpx?_\\w+|cvt\\w*"
)
# The first match decides. A float instruction that none of the others knows is refused.
OPCODES = [
    (r"v_(fma|mad)_mix", Rule.MIXED),
    (r"s_(denorm_mode|round_mode|setreg)", Rule.FLUSH),
    (rf"{ALU}(mad|mac|madak|madmk){FLOAT}", Rule.FLUSH),
    (rf"(ds_|\w+_atomic)\w*({FLOAT}|_fm(in|ax)|cmpsw|cmpst)", Rule.ATOMIC),
    (rf"{ALU}(s?mfma|s?wmma|dot)\w*{FLOAT}", Rule.MATRIX),
    (rf"{ALU}(rcp|rsq|sqrt|exp|log|sin|cos|tanh)_", Rule.APPROXIMATE),
    (rf"{ALU}({EXACT}){FLOAT}", None),
    (rf"\w+{FLOAT}|[^a-z]", Rule.UNKNOWN),
]

# CDNA 3's name for the one that has nothing to round on linear's grid. CDNA 2 spells it otherwise.
GRID_OPCODE = "v_mfma_f32_16x16x16_f16"

FROM_INTEGER = rf"{ALU}cvt_f32_[ui]"
COPY = rf"{ALU}(mov_b|readfirstlane|accvgpr|xor_b32.*0x80000000)"


@cache
def rule_for(opcode: str) -> Rule | None:
    return next((rule for pattern, rule in OPCODES if re.match(pattern, opcode)), None)


def named_registers(operands: str) -> set[str]:
    found = re.findall(r"\b([vsa])(?:(\d+)\b|\[(\d+):(\d+)\])", operands)
    return {
        f"{file}{index}"
        for file, one, first, last in found
        for index in range(int(one or first), int(one or last) + 1)
    }


def registers(instruction: Instruction) -> Registers:
    opcode, operands, _ = instruction
    if re.search(r"_store|ds_write|s_(bit)?cmp|v_cmpx", opcode):
        return Registers(set(), named_registers(operands))
    first, _, rest = operands.partition(",")
    accumulates = re.search(r"_f?mac_", opcode)
    return Registers(named_registers(first), named_registers(operands if accumulates else rest))


def is_in_exact_sequence(flow: Flow, at: int) -> bool:
    """Recognises LLVM's expansions of float division, integer division and square root."""
    if flow.matches(at, rf"{ALU}rcp_"):
        return (
            flow.comes_from(at, "v_div_scale")
            # Integers of 32 and 64 bits: the estimate is scaled to just under 2^32 or 2^64.
            or flow.goes_to(at, rf"{ALU}mul_f32.*0x(4f7ffffe|5f7ffffc)")
            # Up to 24 bits: the remainder of the truncated quotient corrects it.
            or flow.comes_from(at, FROM_INTEGER)
            and flow.goes_to(at, f"{ALU}mul_f32", f"{ALU}trunc_f32", f"{ALU}(fma|mad|mac)")
        )
    if flow.matches(at, rf"{ALU}sqrt_f32"):
        # Both neighbours of the estimate are tried.
        neighbour = ALU + r"add_(\w+_)?[ui]32.*, {}(,|$)"
        return all(flow.goes_to(at, neighbour.format(step)) for step in (-1, 1))
    if flow.matches(at, rf"{ALU}ma[dc]"):
        # It flushes, but in integer division its operands are whole numbers.
        return flow.comes_from(at, f"{FROM_INTEGER}|{ALU}trunc_f32")
    return False


def check_code(symbol: str, code: list[Instruction]) -> Iterator[tuple[Rule, str]]:
    flow = Flow(code, Dialect(registers, COPY, branch="s_cbranch", jump="s_branch"))
    for at, instruction in enumerate(code):
        rule = rule_for(instruction.opcode)
        if instruction.opcode == GRID_OPCODE and is_on_grid(symbol):
            continue
        if rule is not None and not is_in_exact_sequence(flow, at):
            yield rule, str(instruction)


def check_descriptor(descriptor: Descriptor) -> Iterator[tuple[Rule, str]]:
    for name, first_bit, bits, wanted in MODES:
        if (value := descriptor.setting(first_bit, bits)) != wanted:
            yield Rule.FLUSH, f"{name} is {value}, not {wanted}"
