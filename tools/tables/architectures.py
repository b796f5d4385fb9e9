"""The limits of each architecture that has a built-in table, from the vendors' documentation."""

from typing import NamedTuple


class Architecture(NamedTuple):
    vendor: str
    wave_size: int
    shared_kib: int  # For one block.
    resident_threads: int  # On one multiprocessor, compute unit or work-group processor.


ARCHITECTURES = {
    "sm_80": Architecture("nvidia", 32, 163, 2048),
    "sm_89": Architecture("nvidia", 32, 99, 1536),
    "sm_90": Architecture("nvidia", 32, 227, 2048),
    "sm_100": Architecture("nvidia", 32, 227, 2048),
    "sm_120": Architecture("nvidia", 32, 99, 1536),
    "gfx90a": Architecture("amd", 64, 64, 2048),
    "gfx942": Architecture("amd", 64, 64, 2048),
    "gfx950": Architecture("amd", 64, 160, 2048),
    "gfx1100": Architecture("amd", 32, 64, 2048),
    "gfx1201": Architecture("amd", 32, 64, 2048),
}
