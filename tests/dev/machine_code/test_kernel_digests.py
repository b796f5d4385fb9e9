"""test_kernel_digests.py PRINT_KERNEL_DIGESTS COMPILER [FLAG...]"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PRINT, COMMAND = sys.argv[1], sys.argv[2:]
# The oldest and the newest architecture are enough.
TARGETS = [flag for flag in COMMAND if re.search(r"code=sm_|offload-arch", flag)]
COMPILER = [flag for flag in COMMAND if flag not in TARGETS[1:-1]]
FLUSHING = {
    "--ftz=false": "--ftz=true",
    "-fno-gpu-flush-denormals-to-zero": "-fgpu-flush-denormals-to-zero",
}

# HIP's own header would take ten times as long to compile.
SOURCE = """
#ifdef __HIP__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
#endif
namespace {
__device__ const float kTable[] = {1, 2, 3, 5, 8};
struct Lookup {};
struct Scale {};
}
template <class> __global__ void lookup(float* x, int i) { x[0] = kTable[i]; }
template <class> __global__ void scale(float* x) { x[0] = x[1] * 3; }
void* kernels[] = {(void*)scale<Scale>, (void*)lookup<Lookup>};
"""


def digests(source=SOURCE, name="kernels.hip", compiler=COMPILER):
    """Each build is in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, name), Path(folder, "kernels.o")
        path.write_text(source)
        subprocess.run([*compiler, "-O3", "-c", path, "-o", output], check=True)
        lines = subprocess.check_output([PRINT, output], text=True).splitlines()
    return {
        (architecture, re.search("lookup|scale", symbol)[0]): digest
        for architecture, symbol, digest in map(str.split, lines)
    }


class KernelDigests(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.first = digests()

    def changed(self, other):
        self.assertEqual(other.keys(), self.first.keys())
        return {key for key in other if other[key] != self.first[key]}

    def everywhere(self, kernel):
        keys = {key for key in self.first if key[1] == kernel}
        self.assertEqual(len(keys), min(len(TARGETS), 2))
        return keys

    def test_comments_names_and_paths_change_nothing(self):
        source = "// A comment.\n" + SOURCE.replace("Lookup", "LongerName").replace("kTable", "kT")
        self.assertEqual(self.changed(digests(source, "another_file.hip")), set())

    def test_an_edit_changes_its_own_kernel_alone(self):
        longer = "".join(f"x[{i}] = x[{i + 99}] * {i};" for i in range(50))
        source = SOURCE.replace("x[0] = x[1] * 3;", longer)
        self.assertEqual(self.changed(digests(source)), self.everywhere("scale"))

    def test_a_constant_changes_the_kernel_that_reads_it(self):
        changed = self.changed(digests(SOURCE.replace("5, 8", "5, 9")))
        self.assertLessEqual(self.everywhere("lookup"), changed)

    def test_a_flag_changes_the_code_or_its_float_mode(self):
        changed = self.changed(digests(compiler=[FLUSHING.get(flag, flag) for flag in COMPILER]))
        self.assertLessEqual(self.everywhere("scale"), changed)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
