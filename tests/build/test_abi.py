"""The ABI list matches every build, and each kind of break is caught and cannot be listed away."""

import shutil
import sys
from pathlib import Path

from support import BUILDS, ROOT, Case, attempt, run

LIBRARY = BUILDS["cpu"] / "lib/libisobit.so"
TOOL = [sys.executable, "-B", ROOT / "tools/dev/abi/abi.py"]
LAST_FIELD = "  void* out;\n} isobit_ggml_dequantize_args;"

# The header, its text, what that becomes, and what the report must say.
BREAKS = [
    ("core.h", "ISOBIT_BF16 = 3", "ISOBIT_BF16 = 9", "constant ISOBIT_BF16 3: is now 9"),
    ("core.h", "  ISOBIT_U16 = 4,\n", "", "constant ISOBIT_U16 4: is gone"),
    ("core.h", "typedef int32_t isobit_dtype", "typedef uint32_t isobit_dtype", "now uint32_t"),
    ("core.h", "name(int64_t index)", "name(int32_t index)", "function isobit_operator_name"),
    ("state.h", "capacity, int64_t rows,", "rows, int64_t capacity,", "plan_workspace_bytes"),
    ("core.h", "int64_t cpu_threads; ", "double cpu_threads; ", "cpu_threads 16 int64_t: is now"),
    ("lut.h", "  const void* blocks;", "int64_t a; const void* blocks;", ".blocks 16 const void *"),
    ("lut.h", LAST_FIELD, "} isobit_ggml_dequantize_args;", "ggml_dequantize_args 48: is now 40"),
    ("lut.h", LAST_FIELD, LAST_FIELD.replace("out;", "out; int32_t a;"), "padding"),
    ("core.h", "isobit_stream;", "isobit_stream; void isobit_new(void);", "does not export it"),
]


class Abi(Case):
    def setUp(self):
        super().setUp()
        self.list = Path(shutil.copy(ROOT / "tools/dev/abi/abi.txt", self.folder))
        self.include = shutil.copytree(ROOT / "include", self.folder / "include")

    def command(self, action, library=LIBRARY):
        return [*TOOL, action, library, "--list", self.list, "--include", self.include]

    def plant(self, header, old, new):
        text = (ROOT / "include/isobit" / header).read_text()
        self.assertIn(old, text)
        shutil.copytree(ROOT / "include", self.include, dirs_exist_ok=True)
        (self.include / "isobit" / header).write_text(text.replace(old, new, 1))

    def expect_refusal(self, message, library=LIBRARY):
        before = self.list.read_text()
        for action in ("check", "update"):
            self.assertIn(message, attempt(*self.command(action, library)))
        self.assertEqual(self.list.read_text(), before)

    def test_every_build_matches_the_list(self):
        for tree in BUILDS.values():
            run(*TOOL, "check", tree / "lib/libisobit.so")

    def test_breaks_in_the_headers_are_caught(self):
        for header, old, new, message in BREAKS:
            with self.subTest(message):
                self.plant(header, old, new)
                self.expect_refusal(message)

    def test_a_lost_symbol_and_a_new_soname_are_caught(self):
        exports = self.folder / "exports.map"
        exports.write_text("ISOBIT_0 { global: isobit_[a-u]*; local: *; };")
        library = self.folder / "changed.so"
        archive = ["-Wl,--whole-archive", LIBRARY.with_suffix(".a"), "-Wl,--no-whole-archive"]
        names = f"-Wl,--version-script={exports},-soname,libisobit.so.1"
        run("c++", "-shared", *archive, names, "-o", library)
        self.expect_refusal("symbol isobit_version ISOBIT_0: is gone", library)
        self.expect_refusal("soname libisobit.so.0: is now libisobit.so.1", library)

    def test_a_library_that_refuses_a_released_size_is_caught(self):
        # As if the last field had been appended, and read_struct had not been told.
        released = self.list.read_text()
        for struct, size in [("ggml_dequantize_args", 40), ("gptq_weight", 80)]:
            self.list.write_text(f"{released}size isobit_{struct} {size}\n")
            self.expect_refusal(f"struct_size is {size}")

    def test_an_addition_passes_only_once_it_is_listed(self):
        grown = LAST_FIELD.replace("out;", "out; int64_t more;") + "enum { ISOBIT_MORE = 1 };"
        self.plant("lut.h", LAST_FIELD, grown + "\n#define ISOBIT_MOST 2\n")
        before = set(self.list.read_text().splitlines())
        self.assertIn("abi.py update", attempt(*self.command("check")))
        run(*self.command("update"))
        run(*self.command("check"))
        added = {
            "constant ISOBIT_MORE 1",
            "macro ISOBIT_MOST 2",
            "field isobit_ggml_dequantize_args.more 48 int64_t",
            "size isobit_ggml_dequantize_args 56",
        }
        self.assertEqual(set(self.list.read_text().splitlines()), before | added)
