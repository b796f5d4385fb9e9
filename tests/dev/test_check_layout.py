"""Plants each fault of layout in a small tree, and sees the check name it."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools" / "dev"))

from check_layout import findings  # noqa: E402

CLEAN = {
    "include/isobit/core.h": "",
    "hip/platform/lanes.h": '#include "isobit/core.h"\nasm("nop");',
    "hip/runtime/call.h": '#include "platform/lanes.h"\n// #include "ops/a/a.h"',
    "hip/ops/a/a.h": '#include "runtime/call.h"',
    "tools/isobit/operators/adapters.h": '#include "ops/a/a.h"',
    "docs/examples/first.cpp": "#include <isobit/core.h>",
}


def check(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        return list(findings(Path(folder)))


class Layout(unittest.TestCase):
    def test_a_tree_in_order_passes(self):
        self.assertEqual(check(CLEAN), [])

    def test_each_fault_is_named(self):
        for name, text, message in [
            ("hip/platform/up.h", '#include "runtime/call.h"', "may not include hip/runtime"),
            ("hip/ops/b/b.h", '#include "ops/a/a.h"', "another's files"),
            ("hip/ops/b/b.cpp", '#define ISOBIT_VECTOR_CODE "ops/a/a.h"', "another's files"),
            ("tools/isobit/checkpoint/c.h", '#include "operators/adapters.h"', "may not include"),
            ("docs/examples/loop.cpp", '#include "runtime/call.h"', "public API alone"),
            ("hip/device/tiles.h", "#if __CUDA_ARCH__ >= 900", "may know a vendor"),
            ("hip/platform/m.h", "__builtin_amdgcn_mfma_f32_4x4x4f16();", "float matrix"),
            ("hip/misc/helpers.h", "", "no place"),
        ]:
            with self.subTest(name):
                (found,) = check(CLEAN | {name: text})
                self.assertIn(name, found)
                self.assertIn(message, found)


if __name__ == "__main__":
    unittest.main()
