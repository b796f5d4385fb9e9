"""A checkpoint as `isobit inspect` lists it. That command checks it, and knows its formats."""

import contextlib
import dataclasses
import json
import mmap
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Self

import huggingface_hub
import torch
from torch import Tensor

from isobit.library import Error, InvalidArgument
from isobit.models import command

LISTING_VERSION = 1
_TYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E8M0": torch.uint8,
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}
Json = dict[str, Any]


def dtype_of(entry: Json) -> torch.dtype:
    if entry["type"] not in _TYPES:
        raise Error(f"a tensor of type {entry['type']} cannot be a model's weight")
    return _TYPES[entry["type"]]


def locate(name: str | os.PathLike[str], revision: str | None = None) -> Path:
    """A path that exists, or else a model's folder in the Hugging Face cache, once downloaded."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InvalidArgument(f"there is no folder {path}")
    patterns: Json = dict(allow_patterns=["*model*.safetensors", "*.json"], ignore_patterns=["*/*"])
    try:
        return Path(huggingface_hub.snapshot_download(name, revision=revision, **patterns))
    except (OSError, ValueError) as error:
        raise Error(f"{name} is not a folder, and cannot be downloaded: {error}") from error


def _fill(stream: IO[bytes], entry: Json) -> Tensor | None:
    """The tensor whose bytes come next, or None if they end early."""
    dtype, shape = dtype_of(entry), torch.Size(entry["shape"])
    if shape.numel() == 0:
        return torch.empty(shape, dtype=dtype, device="cpu")
    # Unlike the heap's, these pages go back to the system as soon as the tensor is dropped.
    memory = mmap.mmap(-1, shape.numel() * dtype.itemsize, mmap.MAP_PRIVATE)
    if stream.readinto(memory) != len(memory):  # type: ignore[attr-defined]
        return None
    return torch.frombuffer(memory, dtype=dtype).view(shape)


@dataclasses.dataclass
class _Decoder:
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]


class Checkpoint:
    """`tensors` and `config` are those of the listing: see docs/checkpoints.md."""

    def __init__(
        self, path: str | os.PathLike[str], gptq_zeros: str | None, harmless: Sequence[str]
    ) -> None:
        self._command = [command.find(), "inspect", os.path.abspath(path)]
        self._command += [f"--gptq-zeros={gptq_zeros}"] if gptq_zeros else []
        self._command += [f"--assume-harmless={name}" for name in harmless]
        self._resources = contextlib.ExitStack()
        self._decoder: _Decoder | None = None
        done = subprocess.run(self._command, capture_output=True)
        if done.returncode != 0:
            raise self._failure(done.stderr)
        for message in command.messages(done.stderr):
            warnings.warn(message, stacklevel=3)
        listing = json.loads(done.stdout)
        if (version := listing["isobit_listing_version"]) != LISTING_VERSION:
            raise Error(
                f"{self._command[0]} is another release's: its listing's version is {version}"
            )
        self.folder = Path(listing["folder"])
        self.config: Json | None = listing["config"]
        self.tensors: dict[str, Json] = listing["tensors"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def read(self, place: Json) -> Tensor:
        """A stored tensor, as it is."""
        path = self.folder / place["file"]
        try:
            with path.open("rb") as file:
                file.seek(place["offset"])
                tensor = _fill(file, place)
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None
        if tensor is None:
            raise Error(f"{path} was cut short while it was being read")
        return tensor

    def plain(self, name: str) -> Tensor:
        """A tensor of the plain model, as `isobit dequantize` would write it."""
        entry = self.tensors[name]
        if "file" in entry:
            return self.read(entry)
        decoder = self._decoder = self._decoder or self._start_decoder()
        assert decoder.process.stdin and decoder.process.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(decoder.process.stdin.fileno(), f"{name}\n".encode())
        tensor = _fill(decoder.process.stdout, entry)
        if tensor is None:
            decoder.process.wait()
            decoder.errors.seek(0)
            raise self._failure(decoder.errors.read())
        return tensor

    def _start_decoder(self) -> _Decoder:
        enter, pipe = self._resources.enter_context, subprocess.PIPE
        errors = enter(tempfile.TemporaryFile())  # noqa: SIM115
        arguments = [*self._command, "--decode"]
        return _Decoder(
            enter(subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=errors)), errors
        )

    def _failure(self, standard_error: bytes) -> Error:
        said = "\n".join(command.messages(standard_error))
        return Error(said or f"the command was stopped while it read {self._command[2]}")
