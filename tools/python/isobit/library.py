"""Finds and loads the shared libraries, and owns contexts. Nothing here needs torch."""

import ctypes
import functools
import itertools
import os
import weakref
from pathlib import Path
from typing import Any

from isobit import capi

FOLDER = Path(__file__).with_name("lib")


class Error(RuntimeError):
    """A library is missing, or one of its calls failed."""


class InvalidArgument(Error, ValueError):
    """An argument is wrong. The message names it."""


class _Functions(dict[str, Any]):
    """Binds each function when it is first wanted."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._handle = ctypes.CDLL(str(path))
        except OSError as error:
            raise Error(f"cannot load {path}: {error}") from None

    def __missing__(self, name: str) -> Any:
        result, *arguments = (capi.TYPES[kind] for kind in capi.prototype(name).split())
        try:
            function = self._handle[f"isobit_{name}"]
        except AttributeError:
            raise Error(f"{self._path} has no isobit_{name}; it is another release's") from None
        function.restype, function.argtypes = result, arguments
        self[name] = function
        return function


class Library:
    """One build of the shared library."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self.functions = _Functions(self.path)

    def call(self, name: str, *arguments: Any) -> None:
        """Calls isobit_NAME, and raises unless it succeeds."""
        self.check(self.functions[name](*arguments))

    def check(self, status: int) -> None:
        """Raises unless this thread's latest call, which gave `status`, succeeded."""
        if status != 0:
            kind = InvalidArgument if status == capi.STATUSES["invalid_argument"] else Error
            raise kind(self.functions["last_error"]().decode(errors="replace"))

    def size(self, name: str, *arguments: Any) -> int:
        """The answer of a size query, such as "mhc_workspace_bytes"."""
        size = ctypes.c_int64()
        self.call(name, *arguments, ctypes.byref(size))
        return size.value

    def version(self) -> str:
        return str(self.functions["version"]().decode())

    def gpu_count(self) -> int:
        count = ctypes.c_int32()
        self.call("gpu_count", ctypes.byref(count))
        return count.value

    def operators(self) -> dict[str, int]:
        """Each operator's numerics revision."""
        names = map(self.functions["operator_name"], itertools.count())
        revisions, revision = {}, ctypes.c_int32()
        for name in itertools.takewhile(bool, names):
            self.call("numerics_revision", name, ctypes.byref(revision))
            revisions[name.decode()] = revision.value
        return revisions


class Context:
    """The CPU or one GPU, for callers who hold raw pointers."""

    def __init__(
        self,
        library: Library,
        backend: str = "auto",
        device: int = 0,
        cpu_threads: int = 0,
        tuning_file: str | os.PathLike[str] | None = None,
        integer_route: bool = False,
    ) -> None:
        self.library = library
        self.handle = ctypes.c_void_p()
        options = capi.context_options(
            backend=choose("backend", backend, capi.BACKENDS),
            device=device,
            cpu_threads=cpu_threads,
            tuning_file=os.fsencode(tuning_file) if tuning_file else None,
            integer_route=integer_route,
        )
        library.call("context_create", ctypes.byref(options), ctypes.byref(self.handle))
        # Not at exit, when a daemon thread may still be inside a call.
        weakref.finalize(self, _destroy, library, self.handle, os.getpid()).atexit = False
        info = capi.context_info()
        library.call("context_get_info", self.handle, ctypes.byref(info))
        self.device_name: str = info.device_name.decode()
        self.architecture: str = info.architecture.decode()
        self.cpu_threads: int = info.cpu_threads
        self.tuning: str = os.fsdecode(info.tuning)
        self.tuning_warnings: str = os.fsdecode(info.tuning_warnings)

    def launch(self, name: str, args: capi.Struct, stream: int | None = None) -> None:
        """Calls one of capi.LAUNCHES. Nothing checks the pointers in `args`."""
        self.library.call(name, self.handle, ctypes.byref(args), stream)


def _destroy(library: Library, handle: ctypes.c_void_p, creator: int) -> None:
    # A forked child has none of the threads that this would wait for.
    if os.getpid() == creator:
        library.functions["context_destroy"](handle)


def choose(name: str, value: str, choices: dict[str, int]) -> int:
    """The C constant that a word stands for."""
    if value not in choices:
        raise InvalidArgument(f"{name} is {value!r}; it must be one of {', '.join(choices)}")
    return choices[value]


def installed() -> dict[str, Path]:
    """The builds that this package holds."""
    paths = {build: FOLDER / f"libisobit_{build}.so" for build in ("cpu", "nvidia", "amd")}
    return {build: path for build, path in paths.items() if path.exists()}


@functools.cache
def load(build: str = "cpu") -> Library:
    """The library for the "cpu", "nvidia" GPUs or "amd" GPUs. ISOBIT_LIBRARY overrides all."""
    if named := os.environ.get("ISOBIT_LIBRARY"):
        return Library(named)
    paths = installed()
    if not paths:
        raise Error(f"{FOLDER} holds no library; install the package, or set ISOBIT_LIBRARY")
    if build not in paths:
        raise Error(
            f"this installation of isobit has no {build} build (it has: {', '.join(paths)}); "
            "reinstall it where that vendor's toolkit is, or use CPU tensors"
        )
    return Library(paths[build])
