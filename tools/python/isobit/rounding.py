"""Python's floats become the C API's with integers alone.

The processor's own conversion follows the thread's rounding mode and its flushing of subnormals,
which another library may have changed.
"""

import struct

_INFINITY = 0x7F800000
_QUIET_NAN = 0x7FC00000


def f32_bits(value: float) -> int:
    """The bits of the nearest float32, with ties to even."""
    (bits,) = struct.unpack("<Q", struct.pack("<d", value))
    sign, exponent, fraction = bits >> 63 << 31, bits >> 52 & 0x7FF, bits & (2**52 - 1)
    if exponent == 0x7FF and fraction != 0:
        return int(sign | _QUIET_NAN)
    exponent -= 1023 - 127
    dropped = 29 + max(1 - exponent, 0)
    kept, rest = divmod(2**52 | fraction, 1 << dropped)
    if rest + (kept & 1) > 1 << (dropped - 1):
        kept += 1
    # The leading bit of `kept` adds one to the exponent, and so does a carry.
    return int(sign | min((max(exponent - 1, 0) << 23) + kept, _INFINITY))
