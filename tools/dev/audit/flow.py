"""Follows values through registers, to tell what sequence an instruction is part of.

It reads in address order and ignores loops. That suits the compilers' divide and square-root
sequences, which run forwards. One that it cannot follow becomes a finding.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from listing import Instruction


class Registers(NamedTuple):
    written: set[str]
    read: set[str]


class Dialect(NamedTuple):
    """A vendor's assembly language. The patterns match the start of an instruction."""

    registers: Callable[[Instruction], Registers]
    copy: str  # It only moves a value, or negates it, and is seen through.
    branch: str  # With a condition.
    jump: str


class Flow:
    def __init__(self, code: list[Instruction], dialect: Dialect) -> None:
        self.code = code
        self.dialect = dialect

    def matches(self, at: int, pattern: str) -> bool:
        """Whatever its guard."""
        instruction = self.code[at]
        return re.match(pattern, f"{instruction.opcode} {instruction.operands}") is not None

    def walk(self, places: range, held: set[str], fork: str, join: str) -> Iterator[int]:
        """Goes on while the caller leaves registers in `held`.

        What lies between a branch and a jump is one arm of an if, and the other arm does not see
        its writes.
        """
        before_arm: set[str] = set()
        for at in places:
            if re.match(fork, str(self.code[at])):
                before_arm = held.copy()
            elif re.match(join, str(self.code[at])):
                held |= before_arm
                before_arm = set()
            elif held:
                yield at
            elif not before_arm:
                return

    def writers(self, at: int) -> Iterator[int]:
        """The instructions whose results this one reads."""
        registers, copy, branch, jump = self.dialect
        wanted = registers(self.code[at]).read
        for earlier in self.walk(range(at - 1, -1, -1), wanted, jump, branch):
            written, read = registers(self.code[earlier])
            if not written & wanted:
                continue
            if not self.code[earlier].guard:
                wanted -= written
            if self.matches(earlier, copy):
                wanted |= read
            else:
                yield earlier

    def readers(self, at: int) -> Iterator[int]:
        """The instructions that read this one's result."""
        registers, copy, branch, jump = self.dialect
        holders = registers(self.code[at]).written
        for later in self.walk(range(at + 1, len(self.code)), holders, branch, jump):
            written, read = registers(self.code[later])
            reads = bool(read & holders)
            if not self.code[later].guard:
                holders -= written
            if reads and self.matches(later, copy):
                holders |= written
            elif reads:
                yield later

    def comes_from(self, at: int, *patterns: str) -> bool:
        """Whether a chain of instructions that match `patterns`, nearest first, leads here."""
        return self.has_chain(self.writers, at, patterns)

    def goes_to(self, at: int, *patterns: str) -> bool:
        return self.has_chain(self.readers, at, patterns)

    def has_chain(
        self, neighbours: Callable[[int], Iterator[int]], at: int, patterns: tuple[str, ...]
    ) -> bool:
        return not patterns or any(
            self.matches(other, patterns[0]) and self.has_chain(neighbours, other, patterns[1:])
            for other in neighbours(at)
        )
