"""Runs llama.cpp's programs and ours, with the back end loaded."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build/ggml"
LLAMA = ROOT / "build/llama/prefix/bin"
DEVICE = os.environ.get("ISOBIT_TEST_DEVICE", "isobit-cpu")
LOADED = {"GGML_BACKEND_PATH": str(BUILD / "plugin/libggml-isobit.so")}
# ggml's threads spin at every barrier, which is very slow while other tests hold the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
STRICT = LOADED | {"ISOBIT_GGML_STRICT": "1"}


def run(command, settings=STRICT, check=True):
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done


def try_logits(model, settings=STRICT, **options):
    """The program's outcome, and the bits of the logits that it wrote."""
    words = [f"{name}={value}" for name, value in ({"device": DEVICE} | options).items()]
    with tempfile.NamedTemporaryFile() as out:
        done = run([BUILD / "logits", model, out.name, *words], settings, check=False)
        return done, np.fromfile(out.name, np.uint32)


def logits(model, settings=STRICT, **options):
    done, bits = try_logits(model, settings, **options)
    assert done.returncode == 0 and "isobit:" not in done.stderr, done.stderr
    assert bits.size > 0 and np.isfinite(bits.view(np.float32)).all()
    return bits


def own_logits(model, **options):
    """From llama.cpp without the back end."""
    return logits(model, {}, device="none", **options)


def quantize(source, kind, *flags):
    target = source.with_name(f"{source.stem}-{kind}.gguf")
    if not target.exists():
        run([LLAMA / "llama-quantize", *flags, source, target, kind], {})
    return target
