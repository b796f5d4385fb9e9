"""test_interpreter.py INTERPRETER CLANG TARGET...

What the conformance cases do not show of the interpreter: instructions that no kernel has yet, the
ends of division's range, and its refusals.
"""

import random
import struct
import sys
import unittest
from array import array
from pathlib import Path

from launcher import TARGETS, LaunchError, Program, address, for_host, lanes

HERE = Path(__file__).resolve().parent
EDGES = [0, 1, 2, 31, 0x7FFF, 0x8000, 0xFFFF, 0x7FFFFF, 0x800000, 0x3F800000, 0x3FC00000]
EDGES += [0x7C007BFF, 0x7F7FFFFF, 0x7F800000, 0x7FA00000, 0x7FC00000, 0x7FFFFFFF]

DIVISION = """
#ifdef __AMDGPU__
KERNEL divide(Words x, Words y, Words out) {
  const u32 i = BLOCK * 256 + THREAD;
  ((float*)out)[i] = ((float*)x)[i] / ((float*)y)[i];
}
#else
void divide(float* x, float* y, float* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = x[i] / y[i];
}
#endif
"""

MATRIX = """
typedef _Float16 Factor __attribute__((ext_vector_type(%d)));
KERNEL multiply(Words a, Words b, Words out) {
  float __attribute__((ext_vector_type(%d))) d = {};
  if (THREAD >= out[1]) return;
  for (u32 steps = out[2]; steps > 0; --steps) {
    d = __builtin_amdgcn_%s(((Factor*)a)[THREAD], ((Factor*)b)[THREAD], d%s);
  }
  if (THREAD == 0) ((float*)out)[0] = d[0];
}
"""


def zeros(count, kind="I"):
    return array(kind, [0]) * count


def hard_word(generator):
    kind = generator.randrange(4)
    if kind == 0:
        return generator.choice(EDGES) ^ generator.choice([0, 0x80000000])
    if kind == 1:
        return struct.unpack("I", struct.pack("f", generator.randint(-99, 99) / 4))[0]
    return generator.getrandbits(32 if kind == 2 else generator.randint(1, 32))


def same(count, value):
    return array("H", struct.pack("e", value)) * count


class Meanings(unittest.TestCase):
    def test_expressions_give_the_host_s_bits(self):
        lines = (HERE / "expressions.txt").read_text().splitlines()
        expressions = [line for line in lines if line and line[0] != "#"]
        count, rows = len(expressions), 1024
        kept = " ".join(f"KEEP({one})" for one in expressions)
        source = f"#define COUNT {count}\n#define EXPRESSIONS {kept}\n"
        source += (HERE / "expressions.inc").read_text()
        generator = random.Random(1)
        given = array("I", (hard_word(generator) for _ in range(4 * rows)))
        wanted = zeros(count * rows, "Q")
        for_host(source).on_host(address(given), address(wanted), rows)
        for target in TARGETS:
            program = Program(target, source)
            for kernel, threads in [("in_lanes", 64), ("in_scalars", 1)]:
                with self.subTest(target=target, kernel=kernel):
                    got = zeros(count * rows, "Q")
                    program.run(kernel, given, got, blocks=rows // threads, threads=threads)
                    wrong = {
                        expressions[i % count]: [*map(hex, given[i // count * 4 :][:4]), hex(value)]
                        for i, value in enumerate(got)
                        if value != wanted[i]
                    }
                    self.assertEqual(wrong, {})

    def test_division_is_ieee_for_every_pair_of_exponents(self):
        generator = random.Random(2)

        def number(exponent):
            fraction = generator.choice([0, 1, 0x7FFFFF, *[generator.getrandbits(23)] * 3])
            if exponent == 0:
                fraction >>= generator.randrange(23)
            return generator.getrandbits(1) << 31 | exponent << 23 | fraction

        count = 4 << 16
        x = array("I", (number(i & 255) for i in range(count)))
        y = array("I", (number(i >> 8 & 255) for i in range(count)))
        wanted = zeros(count)
        for_host(DIVISION).divide(address(x), address(y), address(wanted), count)
        for target in TARGETS:
            got = zeros(count)
            Program(target, DIVISION).run("divide", x, y, got, blocks=count // 256, threads=256)
            wrong = [
                (hex(x[i]), hex(y[i]), hex(value))
                for i, value in enumerate(got)
                if value != wanted[i]
                and min(value & 0x7FFFFFFF, wanted[i] & 0x7FFFFFFF) <= 0x7F800000
            ]
            self.assertEqual(wrong[:3], [], target)

    def test_lanes_exchange_values_in_the_documented_patterns(self):
        dpp = "__builtin_amdgcn_update_dpp(99, THREAD, {}, {}, 15, {})"
        patterns = {
            dpp.format(0x1B, 15, 0): lambda lane: lane ^ 3,
            dpp.format(0x101, 15, 0): lambda lane: lane + 1 if lane % 16 < 15 else 99,
            dpp.format(0x112, 15, 1): lambda lane: lane - 2 if lane % 16 > 1 else 0,
            dpp.format(0x121, 5, 0): lambda n: 99 if n & 16 else n - 1 if n % 16 else n + 15,
            dpp.format(0x140, 15, 0): lambda lane: lane // 16 * 16 + 15 - lane % 16,
            "__builtin_amdgcn_ds_swizzle(THREAD, 0x401f)": lambda lane: lane ^ 16,
            "__builtin_amdgcn_ds_swizzle(THREAD, 0x1e0)": lambda lane: lane // 32 * 32 + 15,
            "__builtin_amdgcn_readlane(THREAD, 7)": lambda lane: 7,
        }
        cdna = {dpp.format(0x142, 10, 0): lambda n: n // 16 * 16 - 1 if n & 16 else 99}
        across = "__builtin_amdgcn_permlanex16(0, THREAD, 0x76543210, 0x01234567, 0, 0)"
        rdna = {across: lambda n: (n & 16 ^ 16) + min(n % 16, 15 - n % 16)}
        for target in TARGETS:
            size = lanes(target)
            own = patterns | (cdna if size == 64 else rdna)
            body = "".join(f"out[{i * size} + THREAD] = {call};" for i, call in enumerate(own))
            got = zeros(size * len(own))
            Program(target, f"KERNEL k(Words out) {{{body}}}").run("k", got)
            for i, (call, source) in enumerate(own.items()):
                self.assertEqual([*got[i * size :][:size]], [*map(source, range(size))], call)

    def test_each_lane_has_its_own_scratch_memory(self):
        source = """KERNEL k(Words out) {
          u32 own[400];
          for (u32 i = 0; i < 400; ++i) own[i] = 1000 * THREAD + i;
          out[THREAD] = own[3 * THREAD];
        }"""
        for target in set(TARGETS) - {"gfx90a"}:
            got = zeros(128)
            Program(target, source).run("k", got, threads=128)
            self.assertEqual([*got], [1003 * thread for thread in range(128)], target)

    def test_a_missing_barrier_shows_whichever_wave_writes(self):
        source = """SHARED u32 box;
        KERNEL k(Words out, Words waits) {
          if (THREAD == waits[1]) box = 7;
          if (waits[0]) __builtin_amdgcn_s_barrier();
          __atomic_fetch_add(out, box == 7, __ATOMIC_RELAXED);
        }"""
        for target in TARGETS:
            program = Program(target, source)
            for waits, writer in [(0, 0), (0, 127), (1, 0), (1, 127)]:
                seen = zeros(1)
                program.run("k", seen, array("I", [waits, writer]), blocks=2, threads=128, shared=4)
                self.assertEqual(seen[0] == 256, waits == 1, target)


class Refusals(unittest.TestCase):
    def test_what_it_does_not_know_fails_by_name(self):
        bodies = {
            'asm volatile("v_sin_f32 v1, v1");': "unknown instruction v_sin_f32",
            'asm volatile("v_add_f32 v1, v1, v1 mul:2");': "unknown modifier mul:2",
            'asm volatile("s_mov_b32 s1, src_scc");': "unknown operand src_scc",
            'asm volatile("s_setreg_imm32_b32 hwreg(1), 0");': "unknown instruction s_setreg",
            'asm volatile("ds_add_f32 v1, v1");': "unknown instruction ds_add_f32",
            "__builtin_trap();": "the kernel trapped",
            "SHARED u32 few[4]; few[THREAD] = 1;": "outside the block's shared memory: byte 16",
            'u32 own[400]; own[THREAD * 99] = 1; asm("" :: "v"(own[THREAD]));': "scratch memory",
        }
        source = "".join(f"KERNEL k{i}() {{{body}}}" for i, body in enumerate(bodies))
        for target in TARGETS:
            program = Program(target, source)
            for i, cause in enumerate(bodies.values()):
                with self.assertRaisesRegex(LaunchError, f"{cause}.* in k{i}$"):
                    program.run(f"k{i}", shared=16)
            flushing = Program(target, "KERNEL k() {}", "-fdenormal-fp-math=preserve-sign")
            self.assertRaisesRegex(LaunchError, "FLOAT_DENORM_MODE", flushing.run, "k")
        program.target = "gfx1030"
        self.assertRaisesRegex(LaunchError, "unknown target gfx1030", program.run, "k0")

    def test_a_float_matrix_product_runs_only_where_nothing_can_round(self):
        forms = {
            "gfx9": (4, 4, "mfma_f32_16x16x16f16", ", 0, 0, 0"),
            "gfx11": (16, 8, "wmma_f32_16x16x16_f16_w32", ""),
            "gfx12": (8, 8, "wmma_f32_16x16x16_f16_w32_gfx12", ""),
        }
        for target in TARGETS:
            program = Program(target, MATRIX % forms[target[:-2]])

            def product(a, b, steps=1, active=64, program=program):
                out = array("I", [0, active, steps])
                program.run("multiply", same(512, a), same(512, b), out)
                return array("f", out.tobytes())[0]

            if target.startswith("gfx11"):
                self.assertRaisesRegex(LaunchError, "RDNA 3", product, 1, 1)
                continue
            self.assertEqual(product(1023, -1025), -16 * 1023 * 1025)
            self.assertEqual(product(511, 511, steps=3), 48 * 511 * 511)
            for operands in [(1025, 1025), (1023, 1023, 17), (float("nan"), 0), (float("inf"), 1)]:
                self.assertRaisesRegex(LaunchError, "break the bound", product, *operands)
            self.assertRaisesRegex(LaunchError, "inactive lanes", product, 1, 1, active=16)
            tiny = 3 * 2.0**-24
            if target == "gfx90a":
                self.assertRaisesRegex(LaunchError, "CDNA 2 flushes", product, tiny, 1)
            else:
                self.assertEqual(product(tiny, tiny), 16 * tiny * tiny)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
