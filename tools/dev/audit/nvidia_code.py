"""Reads the NVIDIA machine code (SASS) and PTX inside a library or an object file."""

import re
from pathlib import Path

from listing import CodeFile, Instruction, Kernel, describe_kernel, number, run_tool, sections


def extract(binary: Path, folder: Path) -> list[CodeFile]:
    for kind in ("--extract-elf", "--extract-ptx"):
        run_tool("cuobjdump", kind, "all", binary.resolve(), folder=folder)
    # sm_90a is sm_90 with more instructions.
    pattern = r"\.(sm_\d+)[af]?\.(cubin|ptx)$"
    names = {path: re.search(pattern, path.name) for path in sorted(folder.iterdir())}
    return [CodeFile(path, found[1]) for path, found in names.items() if found]


def is_ptx(file: CodeFile) -> bool:
    return file.path.suffix == ".ptx"


def kernels(file: CodeFile) -> list[Kernel]:
    if is_ptx(file):
        return []
    usage = run_tool("cuobjdump", "--dump-resource-usage", file.path)
    found = (
        describe_kernel(
            file.architecture,
            symbol,
            number(r"REG:(\d+)", text),
            number(r"STACK:(\d+)", text) + number(r"LOCAL:(\d+)", text),
            number(r"SHARED:(\d+)", text),
        )
        for symbol, text in sections(r"^ Function (\S+):$", usage)
    )
    return [kernel for each in found for kernel in each]


def functions(file: CodeFile) -> list[tuple[str, list[Instruction]]]:
    """In machine code, the compiler's own subroutines are functions too."""
    if is_ptx(file):
        text = re.sub(r"//.*", "", file.path.read_text())
        heading = r"^[.\w ]*\.(?:entry|func) +(?:\(.*?\) *)?([\w$]+)"
        line = re.compile(r"(?<=[\s;{])(?:(@!?%?\w+)\s+)?([a-z]\w*\.[\w.:]+|trap)\s*([^;]*);")
    else:
        text = run_tool("nvdisasm", "--print-code", "--no-dataflow", file.path)
        heading = r"^([^.\s]\S*):$"
        line = re.compile(
            r"^\s+/\*[0-9a-f]+\*/\s+(?:(@\S+) )?(?!NOP)([^\s;]+) *([^;\n]*)", re.MULTILINE
        )
    return [
        (symbol, [Instruction(op, rest.rstrip(), guard) for guard, op, rest in line.findall(body)])
        for symbol, body in sections(heading, text)
    ]
