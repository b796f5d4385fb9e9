"""Reads the entries of the ABI list from the C headers, through clang, and from a library."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """A field's name is STRUCT.FIELD, and its value is its offset and then its type."""

    kind: str
    name: str
    value: str

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def struct(self) -> str:
        return self.name.partition(".")[0]

    @property
    def offset(self) -> int:
        return int(self.value.partition(" ")[0])

    def order(self) -> tuple[str, str, int, str]:
        if self.kind in ("field", "size"):
            return "struct", self.struct, self.offset, "" if self.kind == "size" else self.name
        return self.kind, self.name, 0, ""


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def children(node: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def type_of(node: dict[str, Any]) -> str:
    return str(node["type"]["qualType"])


def declared(node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each entry of one declaration, as a printf format and the number that the compiler gives."""
    name = node.get("name", "")
    for constant in children(node, "EnumConstantDecl"):
        if constant["name"].startswith("ISOBIT_"):
            yield f"constant {constant['name']} %lld", constant["name"]
    if not name.startswith("isobit_"):
        return
    if node["kind"] == "TypedefDecl":
        yield f"type {name} {type_of(node)}", "0"
    elif node["kind"] == "FunctionDecl":
        # With the names, so that two parameters of one type cannot change places.
        parameters = [f"{type_of(p)} {p.get('name', '')}" for p in children(node, "ParmVarDecl")]
        result = type_of(node).partition("(")[0].strip()
        yield f"function {name} {result} ({', '.join(parameters)})", "0"
    elif node["kind"] == "RecordDecl" and node.get("completeDefinition"):
        record = f"{node['tagUsed']} {name}"
        yield f"size {name} %lld", f"sizeof({record})"
        for field in children(node, "FieldDecl"):
            # Callers leave these zero, so they may be put to use.
            if not field["name"].startswith("reserved"):
                line = f"field {name}.{field['name']} %lld {type_of(field)}"
                yield line, f"offsetof({record}, {field['name']})"


def header_entries(include: Path) -> set[Entry]:
    clang = shutil.which("clang-22") or shutil.which("clang") or sys.exit("clang is needed")
    # A field appended where there was padding would hold an old caller's garbage.
    compiler = [clang, "-std=c11", "-Werror=padded", f"-I{include}"]
    headers = "".join(f"#include <isobit/{h.name}>\n" for h in sorted(include.glob("isobit/*.h")))
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "abi.c"), Path(folder, "abi")
        source.write_text(headers)
        macros = output(*compiler, "-E", "-dM", source)
        tree = json.loads(output(*compiler, "-fsyntax-only", "-Xclang", "-ast-dump=json", source))
        prints = "".join(
            f'printf("{line}\\n", (long long){number});\n'
            for node in tree["inner"]
            for line, number in declared(node)
        )
        source.write_text(f"{headers}#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
        output(*compiler, source, "-o", program)
        entries = {Entry(*line.split(" ", 2)) for line in output(program).splitlines()}
    valued = re.findall(r"^#define (ISOBIT_(?!API )\S+) (.+)$", macros, re.MULTILINE)
    return entries | {Entry("macro", *macro) for macro in valued}


def library_entries(library: Path) -> set[Entry]:
    sonames = re.findall(r"SONAME +(\S+)", output("objdump", "-p", library))
    entries = {Entry("library", "soname", soname) for soname in sonames}
    for line in output("nm", "-D", "--defined-only", library).splitlines():
        _, kind, symbol = line.split()
        name, _, version = symbol.partition("@@")
        if kind != "A":  # The version itself.
            entries.add(Entry("symbol", name, version or "unversioned"))
    return entries
