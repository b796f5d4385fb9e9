"""The limits of each architecture that has a built-in table, from the vendors' documentation."""

from typing import NamedTuple


class Architecture(NamedTuple):
    vendor: str
    gpus: str
    shared_kib: int  # For one block.
    # The rest are of one multiprocessor, compute unit or work-group processor.
    resident_threads: int
    resident_shared_kib: int
    registers: int = 65536
    register_step: int = 8  # A thread gets a multiple of this.


ARCHITECTURES = {
    "sm_80": Architecture("nvidia", "A100", 163, 2048, 164),
    "sm_89": Architecture("nvidia", "L40, RTX 40", 99, 1536, 100),
    "sm_90": Architecture("nvidia", "H100, H200", 227, 2048, 228),
    "sm_100": Architecture("nvidia", "B200", 227, 2048, 228),
    "sm_120": Architecture("nvidia", "RTX 50", 99, 1536, 100),
    "gfx90a": Architecture("amd", "MI200", 64, 2048, 64, 131072),
    "gfx942": Architecture("amd", "MI300", 64, 2048, 64, 131072),
    "gfx950": Architecture("amd", "MI350", 160, 2048, 160, 131072),
    "gfx1100": Architecture("amd", "RX 7900", 64, 2048, 128, 196608, 24),
    "gfx1101": Architecture("amd", "RX 7700, 7800", 64, 2048, 128, 196608, 24),
    "gfx1102": Architecture("amd", "RX 7600", 64, 2048, 128, 131072, 16),
    "gfx1151": Architecture("amd", "Ryzen AI Max", 64, 2048, 128, 196608, 24),
    "gfx1200": Architecture("amd", "RX 9060", 64, 2048, 128, 196608, 24),
    "gfx1201": Architecture("amd", "RX 9070", 64, 2048, 128, 196608, 24),
}

# sm_86 runs sm_80's code with sm_89's shared memory, so it takes sm_89's rows where it must.
FALLBACKS = {"sm_80": "sm_89"}

# Until it is measured, each of these takes the rows of a GPU with the same matrix unit and limits.
RELATIVES = {"gfx1101": "gfx1100", "gfx1102": "gfx1100", "gfx1151": "gfx1100", "gfx1200": "gfx1201"}


def shared_limit(architecture: str) -> int:
    """In bytes for one block. Every GPU has 48 KiB."""
    return (ARCHITECTURES[architecture].shared_kib if architecture in ARCHITECTURES else 48) << 10
