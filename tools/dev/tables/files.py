"""Reads and writes tuning files."""

from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
HIP = ROOT / "hip"

Row = tuple[str, str]  # An operator and a shape class.


@dataclass
class Measurement:
    """What tuning files say about one architecture."""

    device: str = "an unnamed GPU"
    choices: dict[Row, str] = field(default_factory=dict)
    times: dict[Row, dict[str, float]] = field(default_factory=dict)


def read_tuning(path: Path) -> dict[str, Measurement]:
    found: dict[str, Measurement] = {}
    versioned = False
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        words = line.removeprefix("\ufeff").partition("#")[0].split()
        match [word.lower() for word in words]:
            case []:
                pass
            case ["isobit-tuning", "1"]:
                versioned = True
            case ["device", architecture, *_] if versioned:
                found.setdefault(architecture, Measurement()).device = " ".join(words[2:])
            case ["use", architecture, op, shape, variant] if versioned:
                found.setdefault(architecture, Measurement()).choices[op, shape] = variant
            case ["timed", architecture, op, shape, variant, time] if versioned:
                times = found.setdefault(architecture, Measurement()).times
                times.setdefault((op, shape), {})[variant] = float(time)
            case _:
                raise ValueError(f"{path}:{number}: not a line of a version 1 tuning file")
    return found


def tuning_text(architecture: str, measurement: Measurement) -> str:
    lines = ["isobit-tuning 1", f"device {architecture} {measurement.device}"]
    for row, choice in sorted(measurement.choices.items()):
        start = " ".join((architecture, *row))
        lines += ["", f"use {start} {choice}"]
        times = measurement.times.get(row, {})
        lines += [f"timed {start} {variant} {time:.2f}" for variant, time in times.items()]
    return "\n".join(lines) + "\n"


def measurement_path(architecture: str, hip: Path = HIP) -> Path:
    return hip / "runtime" / "tuning" / "measured" / f"{architecture}.tuning"
