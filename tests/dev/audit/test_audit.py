"""test_audit.py VENDOR ARCHITECTURE,... COMPILER [FLAG...]

Compiles planted faults as the library's kernels are compiled, and sees the audit catch each.
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
sys.path[:0] = [str(ROOT / "tools" / "dev" / name) for name in ("audit", "tables")]

import tables  # noqa: E402

from audit import audit, check_resources, fallback_variants, selected_variants  # noqa: E402
from listing import AuditError, Rule, is_on_grid, users  # noqa: E402

VENDOR, ARCHITECTURES, COMPILER = sys.argv[1], sys.argv[2].split(","), sys.argv[3:]
FORMS = {*ARCHITECTURES, *(["PTX"] if VENDOR == "nvidia" else [])}
CARELESS = {
    "--ftz=false": "--ftz=true",
    "--prec-div=true": "--prec-div=false",
    "-fno-gpu-flush-denormals-to-zero": "-fgpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt": "-fno-hip-fp32-correctly-rounded-divide-sqrt",
}


def selecting(*ops):
    return {architecture: {(op, 0): "planted" for op in ops} for architecture in ARCHITECTURES}


class Audit(unittest.TestCase):
    @classmethod
    def build(cls, name, command):
        output = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "kernels.o")
        flags = ["-std=c++20", "-O3", "-w", f"-I{ROOT}/hip", "-c", HERE / name, "-o", output]
        subprocess.run([*command, *flags], check=True)
        return output

    @classmethod
    def setUpClass(cls):
        cls.planted = cls.build("planted.hip", COMPILER)
        ops = ["exact", "integer_matrix", "spill", "large", "stub", "absent"]
        cls.result = audit(cls.planted, VENDOR, selecting(*ops))

    def found(self, op, result=None):
        """For each rule that the operator's kernel breaks, where it does."""
        places = {}
        for finding in (result or self.result).findings:
            if finding.symbol == op or (op, 0) in users(finding.symbol):
                places.setdefault(finding.rule, set()).add(finding.architecture)
        return places

    def test_exact_sequences_and_integer_matrices_pass(self):
        for op in ["exact", "integer_matrix"]:
            self.assertEqual(
                self.found(op), {}, [f for f in self.result.findings if op in f.symbol]
            )
        self.assertEqual([f for f in self.result.findings if "__cuda" in f.symbol], [])

    def test_only_linears_float_route_may_use_float_matrices(self):
        def symbol(op, variant, kernel):
            entry = f"5entryINS_2op{len(op)}{op}ELi{variant}ELi256ELm64E"
            return f"_ZN6isobit8platform3gpu{entry}NS_6linear3gpu{len(kernel)}{kernel}EEEv"

        self.assertTrue(is_on_grid(symbol("linear", 2, "TileKernel")))
        self.assertFalse(is_on_grid(symbol("linear", 0, "TileKernel")))
        self.assertFalse(is_on_grid(symbol("linear", 2, "RoundKernel")))
        self.assertFalse(is_on_grid(symbol("linear_pack", 2, "TileKernel")))

    def test_each_planted_instruction_is_caught_everywhere(self):
        for op, rule in [
            ("flush", Rule.FLUSH),
            ("atomic", Rule.ATOMIC),
            ("shared_atomic", Rule.ATOMIC),
            ("matrix", Rule.MATRIX),
            ("exponential", Rule.APPROXIMATE),
            ("root", Rule.APPROXIMATE),
            ("reciprocal", Rule.APPROXIMATE),
            ("integer_reciprocal", Rule.APPROXIMATE),
            ("unknown", Rule.UNKNOWN) if VENDOR == "amd" else ("half_byte", Rule.HALF_CONVERSION),
        ]:
            with self.subTest(op):
                self.assertEqual(self.found(op), {rule: FORMS})

    def test_mixed_precision_is_caught_where_it_exists(self):
        having = {name for name in ARCHITECTURES if re.match(r"gfx|sm_\d{3}", name)}
        self.assertEqual(self.found("mixed").get(Rule.MIXED, set()) - {"PTX"}, having)

    @unittest.skipUnless(VENDOR == "nvidia", "only PTX can leave contraction open")
    def test_a_product_without_a_rounding_mode_is_caught(self):
        self.assertEqual(self.found("contraction"), {Rule.CONTRACTION: {"PTX"}})

    @unittest.skipUnless(VENDOR == "nvidia", "only there can kernels overlap")
    def test_an_early_signal_is_caught_where_weights_are_written(self):
        having = {name for name in ARCHITECTURES if int(name[3:]) >= 90}
        having |= {"PTX"} if ARCHITECTURES[0] in having else set()
        self.assertEqual(self.found("early_dequantize").get(Rule.EARLY_SIGNAL, set()), having)
        self.assertEqual(self.found("early_product"), {})

    def test_a_shared_kernel_counts_for_each_of_its_users(self):
        shared = {(k.op, k.variant) for k in self.result.kernels if "SharedBy" in k.symbol}
        self.assertEqual(shared, {("root", 1), ("root", 2), ("stub", 0)})

    def test_careless_flags_are_caught(self):
        binary = self.build("careless.hip", [CARELESS.get(flag, flag) for flag in COMPILER])
        found = self.found("careless", audit(binary, VENDOR, selecting("careless")))
        self.assertEqual(found[Rule.FLUSH], FORMS)
        self.assertEqual(found[Rule.APPROXIMATE], FORMS)

    def test_a_spill_is_caught_only_in_a_selected_variant(self):
        self.assertEqual(self.found("spill"), {Rule.SPILL: set(ARCHITECTURES)})
        self.assertEqual(list(check_resources(self.result.kernels, selecting("exact"))), [])

    def test_shared_memory_is_held_to_each_gpu_s_limit(self):
        too_small = set(ARCHITECTURES) - {"sm_80", "sm_90", "sm_100", "gfx950"}
        self.assertEqual(self.found("large").get(Rule.SHARED, set()), too_small)

    def test_a_selected_variant_needs_a_body(self):
        for op in ["stub", "absent"]:
            self.assertEqual(self.found(op), {Rule.MISSING: set(ARCHITECTURES)})

    def test_finding_no_kernels_is_an_error(self):
        for binary in [Path(sys.executable), Path(__file__)]:
            with self.assertRaises(AuditError):
                audit(binary, VENDOR, selecting())

    def test_the_tables_give_the_selection(self):
        def operator(*names):
            return {"variants": [{"name": name} for name in names]}

        chosen = tables.read_table("sm_90")["bigram_hash", "any"]
        operators = {"bigram_hash": operator("first", chosen), "new": operator("generic", "other")}
        self.assertEqual(
            selected_variants({"architectures": "sm_90", "operators": operators}),
            {"sm_90": {("bigram_hash", 1): chosen, ("new", 0): "generic"}},
        )

    def test_the_selection_has_what_a_smaller_gpu_falls_back_on(self):
        names = [tables.read_table(name)["lut_matmul", "step"] for name in ("sm_80", "sm_89")]
        variants = [{"name": name, "shared_bytes": 100 << 10} for name in names]
        self.assertEqual(fallback_variants("sm_80", "lut_matmul", variants[:1]), {names[1]})
        self.assertEqual(fallback_variants("sm_80", "lut_matmul", []), set())
        self.assertEqual(fallback_variants("sm_90", "lut_matmul", variants), set())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
