"""Reads the AMD code objects inside a library or an object file."""

import re
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

from listing import CodeFile, Instruction, Kernel, describe_kernel, run_tool, sections

OBJDUMP = "llvm-objdump-22"
LAYOUT = struct.Struct("<II40xI4xH")


class Descriptor(NamedTuple):
    """What the hardware starts a kernel with: "Kernel Descriptor" in LLVM's AMDGPU guide."""

    shared: int
    fixed_scratch: int
    settings: int  # COMPUTE_PGM_RSRC1.
    properties: int

    def setting(self, first_bit: int, bits: int) -> int:
        return self.settings >> first_bit & (1 << bits) - 1

    @property
    def registers(self) -> int:
        return 8 * (self.setting(0, 6) + 1)

    @property
    def scratch(self) -> int:
        has_dynamic_stack = self.properties >> 11 & 1
        return self.fixed_scratch or has_dynamic_stack


def extract(binary: Path, folder: Path) -> list[CodeFile]:
    # The tool writes beside its input.
    shutil.copyfile(binary, folder / "binary")
    run_tool(OBJDUMP, "--offloading", "binary", folder=folder)
    names = {path: re.search(r"amdhsa--(gfx\w+)", path.name) for path in sorted(folder.iterdir())}
    return [CodeFile(path, found[1]) for path, found in names.items() if found]


def descriptors(file: CodeFile) -> list[tuple[str, Descriptor]]:
    """By kernel. The tool can decode them too, but refuses those that earlier compilers write."""
    text = run_tool(OBJDUMP, "--syms", "--full-contents", "--section=.rodata", file.path)
    rows = re.findall(r"^ ([0-9a-f]+) ([0-9a-f ]{35})  ", text, re.MULTILINE)
    data = bytes.fromhex("".join(digits for _, digits in rows))
    return [
        (symbol, Descriptor(*LAYOUT.unpack_from(data, int(address, 16) - int(rows[0][0], 16))))
        for address, symbol in re.findall(r"^([0-9a-f]{16}) .* (\S+)\.kd$", text, re.MULTILINE)
    ]


def kernels(file: CodeFile) -> list[Kernel]:
    found = (
        describe_kernel(file.architecture, symbol, needs.registers, needs.scratch, needs.shared)
        for symbol, needs in descriptors(file)
    )
    return [kernel for each in found for kernel in each]


def functions(file: CodeFile) -> list[tuple[str, list[Instruction]]]:
    text = run_tool(OBJDUMP, "--disassemble", "--no-show-raw-insn", file.path)
    # The halves of a dual-issue instruction become two. Both read before either writes, so the
    # first is given a guard, which keeps its register's old value in sight.
    text = re.sub(r"^\t(.*) :: ", r"\tdual \1\n\t", text, flags=re.MULTILINE)
    line = re.compile(r"^\t(?:(dual) )?(?!\.\.\.|s_nop|s_code_end)(\S+) *([^/\n]*)", re.MULTILINE)
    return [
        (symbol, [Instruction(op, rest.rstrip(), guard) for guard, op, rest in line.findall(body)])
        for symbol, body in sections(r"^[0-9a-f]+ <(\S+)>:$", text)
    ]
