#!/usr/bin/env python3
"""Checks what compiling several files as one would hide. See tools/build/cmake/Unity.cmake.

Two private functions of one name would overload each other without an error, and clang-tidy and
the compilers see an unused using-declaration or constant only in the file that they were given.
Exit codes: 0 clean, 1 findings.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PRIVATE = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# clang-format starts a line with each declaration of a namespace, and indents all else.
DECLARED = re.compile(
    r"^(?:(?:struct|class|enum(?: class)?) (\w+)|[a-zA-Z\[][^=(\n]*?[ &*](\w+)(?:[({\[;]| =))",
    re.MULTILINE,
)
MUST_BE_USED = re.compile(r"^(?: *using [\w:]+::(\w+);|constexpr [^=(\n]* (\w+) =)", re.MULTILINE)


def private_names(text: str) -> set[str]:
    # An alias may be repeated, and the compiler refuses one that differs.
    code = re.sub(r"(?m)^(using|namespace) .*", "", "".join(PRIVATE.findall(text)))
    return {"".join(groups) for groups in DECLARED.findall(code)}


def findings(joined: Path) -> Iterator[str]:
    owners: dict[str, str] = {}
    for path in re.findall(r'#include "(.*)"', joined.read_text()):
        text = Path(path).read_text()
        for name in sorted(private_names(text)):
            if owners.setdefault(name, path) != path:
                yield f"{path}: {name} is a private name of {owners[name]} too"
        for name in map("".join, MUST_BE_USED.findall(text)):
            if len(re.findall(rf"\b{name}\b", text)) == 1:
                yield f"{path}: {name} is not used"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("joined", type=Path, nargs="+", help="files of a build's unity folder")
    found = [finding for joined in parser.parse_args().joined for finding in findings(joined)]
    print(*found, f"{len(found)} findings", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
