"""Every build in one prefix, which is then moved, as its users would reach it."""

import ctypes
import json
import tempfile
import unittest
from pathlib import Path

from support import BUILDS, attempt, build_consumer, configure_command, copy_consumer, run

VENDORS = [name for name in BUILDS if name != "cpu"]


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.consumer = copy_consumer(cls.folder)
        run("cpack", "-B", cls.folder / "packed", cwd=BUILDS["cpu"])
        (tarball,) = cls.folder.glob("packed/isobit-*-cpu-linux-*.tar.gz")
        run("tar", "xf", tarball, cwd=cls.folder)
        (first,) = cls.folder.glob("isobit-*")
        for name in VENDORS:
            run("cmake", "--install", BUILDS[name], "--prefix", first)
        cls.prefix = first.rename(cls.folder / "moved")
        (cls.libraries,) = cls.prefix.glob("lib*/**/isobit/cpu/..")
        cls.libraries = cls.libraries.resolve()
        cls.last = ["cpu", *VENDORS][-1]

    def library_of(self, program, **variables):
        lines = [
            line for line in run("ldd", program, **variables).splitlines() if "libisobit" in line
        ]
        return [Path(line.split()[2]).resolve().parent for line in lines]

    def check_programs(self, tree, build, languages):
        for language in languages:
            shared, static = tree / f"{language}_isobit", tree / f"{language}_static"
            self.assertEqual(self.library_of(shared), [self.libraries / build])
            self.assertEqual(self.library_of(static), [])
            self.assertEqual(run(shared), run(static))
        if "cpp" in languages:
            self.assertRegex(run(tree / "cpp_isobit"), r"^[0-9a-f]{8}\nisobit_mhc_pre: ")

    def test_find_package_gives_the_build_that_is_named(self):
        for build in BUILDS:
            with self.subTest(build):
                tree = build_consumer(
                    self.folder, build, CMAKE_PREFIX_PATH=self.prefix, BUILD=build
                )
                self.check_programs(tree, build, ["c"])

    def test_find_package_gives_the_last_build_otherwise(self):
        tree = build_consumer(
            self.folder, "last", CMAKE_PREFIX_PATH=self.prefix, ALSO_LANGUAGE="CXX"
        )
        self.check_programs(tree, self.last, ["c", "cpp"])

    def test_find_package_names_a_missing_build(self):
        command = configure_command(self.folder, "no", CMAKE_PREFIX_PATH=self.prefix, BUILD="intel")
        self.assertIn("'intel' is not installed", attempt(*command))

    def test_pkg_config(self):
        def flags(*options):
            found = run("pkg-config", *options, PKG_CONFIG_PATH=self.libraries.parent / "pkgconfig")
            return found.split()

        tree = self.folder / "pkg-config"
        tree.mkdir()
        compilers = {"c": ["cc", "-std=c99", "-pedantic-errors"], "cpp": ["c++", "-std=c++20"]}
        for language, compiler in compilers.items():
            (source,) = self.consumer.glob(f"*.{language}")
            run(*compiler, *flags("--cflags", "isobit"), "-c", source, "-o", tree / language)
        for package, build in [("isobit", self.last), *((f"isobit-{n}", n) for n in BUILDS)]:
            static = flags("--static", "--libs", package)
            static[static.index("-lisobit")] = "-l:libisobit.a"
            for language, (compiler, *_) in compilers.items():
                link = [compiler, tree / language, "-o"]
                run(*link, tree / f"{language}_isobit", *flags("--libs", package))
                run(*link, tree / f"{language}_static", *static)
            self.check_programs(tree, build, compilers)

    def test_one_program_runs_on_any_build(self):
        program = self.folder / "any"
        paths = [f"-I{self.prefix}/include", f"-L{self.libraries.parent}"]
        run("cc", self.consumer / "exact_bits.c", *paths, "-lisobit", "-o", program)
        choices = {self.libraries / name: name for name in BUILDS}
        for path, build in (choices | {self.libraries.parent: self.last}).items():
            self.assertEqual(
                self.library_of(program, LD_LIBRARY_PATH=path), [self.libraries / build]
            )
            run(program, LD_LIBRARY_PATH=path)

    def test_one_process_loads_every_build_and_they_stay_apart(self):
        # RTLD_GLOBAL is the worst case: each library can see the symbols of those before it.
        paths = [self.libraries / name / "libisobit.so.0" for name in BUILDS]
        loaded = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in paths]
        for index, library in enumerate(loaded):
            library.isobit_last_error.restype = ctypes.c_char_p
            self.assertNotEqual(library.isobit_numerics_revision(b"op%d" % index, bytes(4)), 0)
        for index, library in enumerate(loaded):
            self.assertIn(b"op%d" % index, library.isobit_last_error())

    def test_the_command_is_the_build_that_is_asked_for(self):
        command = self.folder / "link"
        command.symlink_to(self.prefix / "bin/isobit")
        run(
            command, "conform", "--filter", "ggml_dequantize", "--backend", "cpu", ISOBIT_GPU="auto"
        )
        installed = VENDORS or ["none"]
        for vendor in ("nvidia", "amd", "none"):
            if vendor in installed:
                info = json.loads(run(command, "info", "--json", ISOBIT_GPU=vendor))
                self.assertEqual(info["vendor"], vendor)
            else:
                self.assertIn("is not installed", attempt(command, ISOBIT_GPU=vendor))
        self.assertIn("it must be auto", attempt(command, ISOBIT_GPU="intel"))

    def test_no_file_names_a_build_tree(self):
        for path in self.prefix.rglob("*"):
            if path.suffix in (".cmake", ".pc"):
                self.assertNotRegex(
                    path.read_text(), "/build/(nvidia|amd|cpu)|/usr/local/(lib|inc)"
                )
            elif path.is_file() and path.read_bytes()[:4] == b"\x7fELF":
                self.assertNotRegex(run("objdump", "-p", path), r"R(UN)?PATH.*(/build/|::|:\n)")
