"""Finds the fenced examples of a Markdown page, and the markers that keep some from running."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

LANGUAGES = ("c", "cpp", "cmake", "sh", "python")
NOT_CODE = ("text", "json", "toml", "math")
MARKERS = {
    "gpu": "needs a GPU",
    "download": "needs a download",
    "torch": "needs torch",
    "time": "takes minutes",
}


class PageError(Exception):
    """A page is malformed, or one of its examples failed."""


@dataclass(frozen=True)
class Example:
    page: Path
    line: int  # Of the first line of `code`.
    language: str
    code: str
    needs: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def markers(line: str) -> frozenset[str]:
    comment = re.search(r"(?:^|\s)(?:#\s|//|/\*)(.*)", line)
    text = comment[1].lower() if comment else ""
    return frozenset(need for need, words in MARKERS.items() if words.lower() in text)


def blocks(page: Path) -> Iterator[Example]:
    lines = enumerate(page.read_text().splitlines(keepends=True), start=1)
    for number, line in lines:
        if not (opening := re.match(r"\s*(```+|~~~+)(.*)", line)):
            continue
        fence, language = opening[1], opening[2].strip()
        if language not in LANGUAGES + NOT_CODE:
            known = ", ".join(LANGUAGES + NOT_CODE)
            raise PageError(f"{page}:{number}: the language is '{language}'; use one of {known}")
        code = ""
        for _, inner in lines:
            if inner.strip() == fence:
                break
            code += inner
        else:
            raise PageError(f"{page}:{number}: this block is never closed")
        if language in LANGUAGES:
            first = code.lstrip().partition("\n")[0]
            whole = markers(first) if first.startswith(("#", "/")) else frozenset()
            yield Example(page, number + 1, language, textwrap.dedent(code), whole)


def split_commands(block: Example) -> Iterator[Example]:
    """Cuts each marked command out of a shell block. Its marker is on its last line."""
    plain, start, line = "", block.line, block.line
    for command in re.findall(r"(?:.*\\\n)*.*\n", block.code):
        needs = frozenset() if command.lstrip().startswith("#") else markers(command)
        following = line + command.count("\n")
        if needs:
            if plain:
                yield replace(block, line=start, code=plain)
            yield replace(block, line=line, code=command, needs=block.needs | needs)
            plain, start = "", following
        else:
            plain += command
        line = following
    if plain:
        yield replace(block, line=start, code=plain)


def read_page(page: Path) -> list[Example]:
    return [
        example
        for block in blocks(page)
        for example in (split_commands(block) if block.language == "sh" else [block])
    ]
