"""Finds and runs the `isobit` command, which holds the reader of checkpoints."""

import importlib.metadata
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from isobit.library import FOLDER, Error


class NoCommand(Error):
    """The command is not installed, or does not start."""


def _candidates() -> Iterator[Path]:
    if library := os.environ.get("ISOBIT_LIBRARY"):
        yield Path(library).absolute().parent.parent / "bin/isobit"
    # pip's record knows the place, whether or not the environment's bin is on the PATH.
    for package in importlib.metadata.distributions(name="isobit", path=[str(FOLDER.parents[1])]):
        scripts = (file for file in package.files or () if file.match("bin/isobit"))
        yield from (Path(str(file.locate())) for file in scripts)
    if found := shutil.which("isobit"):
        yield Path(found)


def find() -> str:
    """A command that starts, and that has `inspect`."""
    named = os.environ.get("ISOBIT_COMMAND")
    reason = "it is not installed; install isobit with ISOBIT_BUILD_COMMAND=ON"
    for path in [Path(named)] if named else (each for each in _candidates() if each.is_file()):
        try:
            done = subprocess.run([path, "--help"], capture_output=True, errors="replace")
        except OSError as error:
            reason = f"{path} does not start: {error.strerror}"
            continue
        if done.returncode == 0 and "inspect" in done.stdout:
            return str(path)
        reason = f"{path} says: {done.stderr.strip()}" if done.returncode else f"{path} is too old"
    raise NoCommand(f"isobit's reader of checkpoints is in the isobit command, and {reason}")


def messages(standard_error: bytes) -> list[str]:
    lines = standard_error.decode(errors="replace").splitlines()
    return [line.removeprefix("isobit: ") for line in lines]
