"""Compiles a C kernel for a target, and hands it straight to the interpreter."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

INTERPRETER, CLANG, TARGETS = sys.argv[1], sys.argv[2], sys.argv[3:]
FLAGS = ["-O2", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-Wall", "-Werror", "-x", "c"]
PROLOGUE = """
typedef unsigned u32;
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define SHARED static volatile __attribute__((address_space(3), loader_uninitialized))
typedef __attribute__((address_space(1))) u32* Words;
"""


class Launch(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("target", ctypes.c_char_p),
        ("code_object", ctypes.c_char_p),
        ("code_object_bytes", ctypes.c_size_t),
        ("kernel", ctypes.c_char_p),
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("shared_bytes", ctypes.c_uint64),
        ("arguments", ctypes.c_char_p),
        ("argument_bytes", ctypes.c_size_t),
    ]


class Executor(ctypes.Structure):
    _fields_ = [
        ("interface_version", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("version", ctypes.c_char_p),
        ("run", ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.POINTER(Launch))),
    ]


EXECUTOR = Executor.in_dll(ctypes.CDLL(INTERPRETER), "isobit_executor")
# The interpreter knows a code object by its address, so none may be freed.
KEPT = []


class LaunchError(Exception):
    pass


def lanes(target):
    return 64 if target.startswith("gfx9") else 32


def address(words):
    return ctypes.c_void_p(words.buffer_info()[0])


def for_host(source):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "host.so")
        command = [
            CLANG,
            *FLAGS,
            "--rtlib=compiler-rt",
            "-shared",
            "-fPIC",
            "-",
            "-o",
            library,
            "-lm",
        ]
        subprocess.run(command, input=(PROLOGUE + source).encode(), check=True)
        return ctypes.CDLL(library)


class Program:
    def __init__(self, target, source, *flags):
        self.target = target
        gpu = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-fvisibility=hidden"]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "code")
            command = [CLANG, *gpu, *FLAGS, *flags, "-", "-o", file]
            subprocess.run(command, input=(PROLOGUE + source).encode(), check=True)
            self.code = file.read_bytes()
        KEPT.append(self.code)

    def run(self, kernel, *arrays, blocks=1, threads=None, shared=0):
        """The kernel's arguments are the addresses of the arrays."""
        arguments = b"".join(bytes(address(words)) for words in arrays)
        launch = Launch(
            *(ctypes.sizeof(Launch), self.target.encode(), self.code, len(self.code)),
            *(kernel.encode(), (blocks, 1, 1), (threads or lanes(self.target), 1, 1), shared),
            *(arguments, len(arguments)),
        )
        if fault := EXECUTOR.run(launch):
            raise LaunchError(fault.decode())
