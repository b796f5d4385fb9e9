#!/usr/bin/env python3
"""Runs the fenced examples of README.md and docs/ against an installed isobit.

Each page gets a scratch copy of the checkout. An example whose comment says "needs a GPU", "needs a
download" or "takes minutes" is only compiled or parsed. docs/extending.md has the rules.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from examples import MARKERS, Example, PageError, read_page

ROOT = Path(__file__).resolve().parents[3]
COMPILERS = {"c": "cc -std=c11", "cpp": "c++ -std=c++20 -Wno-missing-field-initializers"}

FRAGMENT = """\
#include <isobit/isobit.hpp>
#include <vector>
int main() {{
[[maybe_unused]] const isobit::Context context({{.backend = ISOBIT_BACKEND_CPU}});
[[maybe_unused]] isobit_stream stream = nullptr;
{setup}
{{
{code}
}}
}}
"""


def generated(folder: str, names: list[str]) -> set[str]:
    """What a fresh checkout would not have."""
    outputs = ["build"] if Path(folder) == ROOT else []
    return shutil.ignore_patterns(".*", "__pycache__", *outputs)(folder, names)


class Scratch:
    """A folder that looks like a built checkout, and the examples of one page that run in it."""

    def __init__(self, folder: Path, page: Path, args: argparse.Namespace) -> None:
        self.folder, self.page, self.args = folder, page, args
        shutil.copytree(ROOT, folder, ignore=generated, symlinks=True)
        command = args.prefix / "bin/isobit"
        (folder / "build/bin").mkdir(parents=True)
        (folder / "build/bin/isobit").symlink_to(command)
        # The real one would first build what is already there.
        (folder / "tools/run").write_text(f'#!/bin/sh\nexec "{command}" "$@"\n')
        (folder / "tools/test").write_text("#!/bin/sh\necho 'Say that it takes minutes'; exit 1\n")
        self.environment = os.environ | {
            "PATH": f"{command.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": ":".join(map(str, args.prefix.glob("lib*/**/pkgconfig"))),
            "CMAKE_PREFIX_PATH": str(args.prefix),
            "ISOBIT_GPU": "auto",
            "prefix": str(args.prefix),
        }

    def setup(self, suffix: str) -> str:
        path = self.args.setups / (self.page.stem + suffix)
        return str(path.read_text()) if path.exists() else ""

    def shell(self, where: object, script: str, options: str = "-e") -> None:
        done = subprocess.run(
            ["bash", options, "-o", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode != 0:
            raise PageError(f"{where}: exit status {done.returncode}\n{done.stdout}")

    def runs(self, example: Example) -> bool:
        return example.needs <= set(self.args.allow)

    def sh(self, example: Example) -> None:
        self.shell(example, example.code, "-ex" if self.runs(example) else "-n")
        for program in re.findall(r"^(?:bench|tools)/\S+", example.code, re.MULTILINE):
            if not os.access(self.folder / program, os.X_OK):
                raise PageError(f"{example}: {program} is not a program")

    def compiled(self, example: Example) -> None:
        code = f'#line {example.line} "{example.page}"\n{example.code}'
        language, flags = example.language, "$(pkg-config --cflags --libs isobit)"
        runs = self.runs(example)
        if "#include" not in code and "main(" not in code:
            language, code = "cpp", FRAGMENT.format(setup=self.setup(".inc"), code=code)
        elif "main(" not in code:
            flags, runs = f"-shared -fPIC {flags}", False
        (self.folder / f"example.{language}").write_text(code)
        script = (
            f"{COMPILERS[language]} -Wall -Werror -Wno-unused example.{language} {flags} -o example"
        )
        self.shell(example, script + ("\n./example" if runs else ""))

    def cmake(self, example: Example) -> None:
        start = "cmake_minimum_required(VERSION 3.25)\nproject(example C CXX)\n"
        code = example.code if self.runs(example) else f"if(OFF)\n{example.code}endif()\n"
        (self.folder / "project").mkdir(exist_ok=True)
        (self.folder / "project/CMakeLists.txt").write_text(start + code)
        script = "cp main.c project; cmake -S project -B project/build; cmake --build project/build"
        self.shell(example, script + ("; project/build/app" if self.runs(example) else ""))

    def python(self, examples: list[Example]) -> None:
        """One process runs them all, so that each can use the names of those before it."""
        script = self.setup(".py") + "\n"
        for example in examples:
            code = "\n" * (example.line - 1) + example.code
            compiled = f"compile({code!r}, {str(example.page)!r}, 'exec')"
            script += f"exec({compiled})\n" if self.runs(example) else f"{compiled}\n"
        (self.folder / "example.py").write_text(script)
        self.shell(self.page, f'"{sys.executable}" example.py')

    def run(self, examples: list[Example]) -> None:
        self.shell(f"the setup of {self.page}", self.setup(".sh"))
        steps = {"sh": self.sh, "c": self.compiled, "cpp": self.compiled, "cmake": self.cmake}
        for example in examples:
            if example.language in steps:
                steps[example.language](example)
        if python := [example for example in examples if example.language == "python"]:
            self.python(python)


def check_page(page: Path, args: argparse.Namespace) -> tuple[bool, str]:
    try:
        if not (examples := read_page(page)):
            return True, ""
        with tempfile.TemporaryDirectory() as folder:
            scratch = Scratch(Path(folder, "isobit"), page, args)
            scratch.run(examples)
    except PageError as error:
        return False, f"FAIL {error}\n"
    ran = sum(map(scratch.runs, examples))
    return True, f"{page}: {ran} passed, {len(examples) - ran} marked and only checked\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=lambda path: Path(path).resolve(), help="where isobit is")
    parser.add_argument("pages", type=Path, nargs="*", help="the default is all of them")
    parser.add_argument("--allow", action="append", choices=MARKERS, default=[])
    parser.add_argument("--setups", type=Path, default=ROOT / "tests/dev/docs/setups")
    args = parser.parse_args()
    if not (args.prefix / "bin/isobit").exists():
        sys.exit(f"{args.prefix} has no bin/isobit; install a build that has the command there")
    pages = args.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda page: check_page(Path(os.path.relpath(page)), args), pages))
    print("".join(report for _, report in results), end="")
    sys.exit(0 if all(passed for passed, _ in results) else 1)


if __name__ == "__main__":
    main()
