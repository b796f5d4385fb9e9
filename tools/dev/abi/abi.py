#!/usr/bin/env python3
"""Keeps abi.txt, the list of everything that a compiled caller relies on.

`check` fails unless the headers and LIBRARY match the list. `update` adds what is new, and refuses
to drop or change an entry. A struct may grow at its end: every size that it has had stays listed,
and the library must accept the oldest.
"""

import argparse
import sys
from pathlib import Path

from abi_entries import Entry, header_entries, library_entries
from abi_old_callers import refusals

HERE = Path(__file__).resolve().parent
FIRST_LINE = "isobit-abi 1"


def read_list(path: Path) -> set[Entry]:
    lines = path.read_text().splitlines()
    if lines[:1] != [FIRST_LINE]:
        sys.exit(f"{path}: the first line must be '{FIRST_LINE}'")
    words = [line.split(" ", 2) for line in lines[1:]]
    for number, entry in enumerate(words, start=2):
        if len(entry) != 3:
            sys.exit(f"{path}:{number}: an entry is a kind, a name and a value")
    return {Entry(*entry) for entry in words}


def write_list(path: Path, entries: set[Entry]) -> None:
    staged = path.with_suffix(".new")
    ordered = sorted(entries, key=Entry.order)
    staged.write_text("".join(f"{line}\n" for line in [FIRST_LINE, *ordered]))
    staged.replace(path)


def breaks(listed: set[Entry], found: set[Entry]) -> list[str]:
    # A struct that has grown at its end has a field where it used to stop.
    old_sizes = {Entry("size", e.struct, str(e.offset)) for e in found if e.kind == "field"}
    now = {(entry.kind, entry.name): f"is now {entry.value}" for entry in found}
    return [
        f"{entry}: {now.get((entry.kind, entry.name), 'is gone')}"
        for entry in sorted(listed - found - old_sizes)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "update"])
    parser.add_argument("library", type=Path, help="libisobit.so, built without sanitizers")
    parser.add_argument("--include", type=Path, default=HERE.parents[2] / "include")
    parser.add_argument("--list", type=Path, default=HERE / "abi.txt")
    args = parser.parse_args()
    updating = args.action == "update"
    for path in [args.library] if updating else [args.library, args.list]:
        if not path.is_file():
            sys.exit(f"{path} does not exist")

    listed = read_list(args.list) if args.list.exists() else set()
    found = header_entries(args.include) | library_entries(args.library)
    if broken := breaks(listed, found) or refusals(args.library, listed | found):
        sys.exit("\n  ".join(["These would break existing callers:", *broken]))
    if updating:
        write_list(args.list, listed | found)
        print(f"{args.list}: added {len(found - listed)} entries")
    elif new := sorted(found - listed):
        advice = f"To list these, run tools/dev/abi/abi.py update {args.library}"
        sys.exit("\n  ".join([advice, *map(str, new)]))


if __name__ == "__main__":
    main()
