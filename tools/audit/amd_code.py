"""Reads the AMD code objects inside a library or an object file."""

import re
import shutil
from pathlib import Path

from listing import CodeFile, Instruction, Kernel, describe_kernel, number, run_tool, sections

OBJDUMP = "llvm-objdump-22"


def extract(binary: Path, folder: Path) -> list[CodeFile]:
    # The tool writes beside its input.
    shutil.copyfile(binary, folder / "binary")
    run_tool(OBJDUMP, "--offloading", "binary", folder=folder)
    names = {path: re.search(r"amdhsa--(gfx\w+)", path.name) for path in sorted(folder.iterdir())}
    return [CodeFile(path, found[1]) for path, found in names.items() if found]


def descriptors(file: CodeFile) -> list[tuple[str, str]]:
    """Each kernel's symbol, and the settings that the hardware starts it with."""
    text = run_tool(OBJDUMP, "--disassemble-all", "--section=.rodata", file.path)
    return sections(r"^[0-9a-f]+ <(\S+)\.kd>:$", text)


def setting(name: str, descriptor: str) -> int:
    return number(rf"\.amdhsa_{name} (\d+)", descriptor)


def kernels(file: CodeFile) -> list[Kernel]:
    found = (
        describe_kernel(
            file.architecture,
            symbol,
            setting("next_free_vgpr", text),
            setting("private_segment_fixed_size", text) or setting("uses_dynamic_stack", text),
            setting("group_segment_fixed_size", text),
        )
        for symbol, text in descriptors(file)
    )
    return list(filter(None, found))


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
