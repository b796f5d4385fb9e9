"""Finding a library, and what happens without one, without torch and without the right GPU."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
import torch

import isobit
from isobit import __main__ as command
from isobit import library
from isobit.ops import devices, eager


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """Stands in for the package's own, and holds the CPU's build."""
    (tmp_path / "libisobit_cpu.so").symlink_to(library.load().path)
    monkeypatch.delenv("ISOBIT_LIBRARY", raising=False)
    monkeypatch.setattr(library, "FOLDER", tmp_path)
    library.load.cache_clear()
    yield tmp_path
    library.load.cache_clear()


def test_self_check_passes(capsys: pytest.CaptureFixture[str]) -> None:
    assert command.main([]) == 0
    assert "operators run" in capsys.readouterr().out


def test_the_package_works_without_torch(tmp_path: Path) -> None:
    (tmp_path / "isobit").symlink_to(Path(isobit.__file__).parent)
    # -S leaves out site-packages, and torch with them.
    arguments = [sys.executable, "-S", "-m", "isobit"]
    output = subprocess.check_output(arguments, cwd=tmp_path, text=True)
    assert "torch is not installed" in output
    assert output.endswith("self-check passed\n")


def test_self_check_fails_without_a_library(folder: Path, capsys: pytest.CaptureFixture) -> None:
    (folder / "libisobit_cpu.so").unlink()
    assert command.main([]) == 1
    assert "holds no library" in capsys.readouterr().out


@pytest.mark.parametrize(("hip", "build"), [(None, "nvidia"), ("6.4", "amd")])
def test_a_gpu_needs_its_vendors_build(
    folder: Path, monkeypatch: pytest.MonkeyPatch, hip: str | None, build: str
) -> None:
    monkeypatch.setattr(torch.version, "hip", hip)
    with pytest.raises(isobit.Error, match=rf"cuda:63: .* no {build} build \(it has: cpu\)"):
        devices.gpu_context(63)
    (folder / f"libisobit_{build}.so").write_text("not a library")
    with pytest.raises(isobit.Error, match=f"cuda:63: cannot load .*libisobit_{build}.so"):
        devices.gpu_context(63)


def test_a_gpu_tensor_without_its_build_is_refused(gpu: str, folder: Path) -> None:
    devices.gpu_context.cache_clear()
    eager.forget()
    with pytest.raises(isobit.Error, match="cannot run on cuda:0: .* or use CPU tensors"):
        isobit.bigram_hash(torch.ones(4, dtype=torch.int32, device=gpu), 7)


def test_a_gpu_that_the_library_cannot_open_is_named(folder: Path) -> None:
    (folder / f"libisobit_{devices.gpu_vendor()}.so").symlink_to(folder / "libisobit_cpu.so")
    with pytest.raises(isobit.Error, match="cannot run on cuda:63: .*GPU"):
        devices.gpu_context(63)


def test_a_gpu_reads_the_tuning_file(gpu: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("ISOBIT_TUNING_FILE", "no-such.tuning")
    devices.gpu_context.cache_clear()
    with pytest.raises(isobit.Error, match="no-such.tuning"):
        devices.gpu_context(0)


def test_two_hip_runtimes_are_refused() -> None:
    torchs = "7f00-7f01 r-xp 00000000 08:01 12  /venv/torch/lib/libamdhip64.so\n"
    devices.require_one_hip_runtime(2 * torchs)
    with pytest.raises(isobit.Error, match="two HIP runtimes .*/opt/rocm/lib/libamdhip64.so.7"):
        devices.require_one_hip_runtime(torchs + "7f-80 r-xp 0 0 1 /opt/rocm/lib/libamdhip64.so.7")


def test_the_librarys_own_errors_come_through() -> None:
    with pytest.raises(ValueError, match="block_size is 48; it must be a power of two"):
        isobit.lut_dequantize(torch.zeros(24, dtype=torch.uint8), torch.ones(1), [48], "nf4", 48)
