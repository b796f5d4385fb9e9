"""The wheel that `tools/test package` has built and installed, and the choices of its build."""

import ctypes
import os
import zipfile
from pathlib import Path

from support import ROOT, Case, attempt, run

PACKAGE = ROOT / "build/package"
PYTHON = PACKAGE / "venv/bin/python"


class Wheel(Case):
    def test_it_serves_any_later_python_and_holds_only_the_package(self):
        (wheel,) = PACKAGE.glob("dist/isobit-*-cp311-abi3-linux_*.whl")
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if name.startswith("isobit/")]
            library = archive.extract("isobit/lib/libisobit_cpu.so", self.folder)
            extension = archive.extract("isobit/lib/_replay.abi3.so", self.folder)
        others = {name for name in names if not name.endswith((".py", ".pyi", ".typed", "/"))}
        self.assertEqual(others, {"isobit/lib/libisobit_cpu.so", "isobit/lib/_replay.abi3.so"})
        self.assertNotRegex(run("objdump", "-p", extension), r"NEEDED.*(python|torch|c10)")

        dynamic = run("objdump", "-p", library)
        self.assertRegex(dynamic, r"SONAME +libisobit_cpu\.so\n")
        self.assertNotRegex(dynamic, r"NEEDED.*(python|torch|cuda|hip)|R(UN)?PATH")
        version = ctypes.CDLL(library).isobit_version
        version.restype = ctypes.c_char_p
        self.assertEqual(wheel.name.split("-")[1], version().decode())

    def test_it_loads_its_own_library_outside_the_checkout(self):
        script = "from isobit import library; print(library.load().path)"
        loaded = Path(run(PYTHON, "-I", "-c", script, ISOBIT_LIBRARY="").strip())
        self.assertTrue(loaded.is_relative_to((PACKAGE / "venv").resolve()), loaded)

    def test_pip_installs_the_command(self):
        self.assertIn("dequantize", run(PYTHON.with_name("isobit"), "--help", ISOBIT_GPU="auto"))

    def test_the_package_finds_that_command_off_the_path(self):
        script = "from isobit.models import command; print(command.find())"
        found = run(
            PYTHON, "-I", "-c", script, ISOBIT_LIBRARY="", ISOBIT_COMMAND="", PATH=os.defpath
        )
        self.assertTrue(PYTHON.with_name("isobit").samefile(found.strip()))

    def test_without_its_libraries_the_command_says_what_to_install(self):
        missing = ["-DISOBIT_BUILD_COMMAND=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"]
        run(*self.configure("none", ""), *missing, "-DSKBUILD_SCRIPTS_DIR=bin")
        self.assertIn("install libcli11-dev\n", attempt("sh", self.folder / "package/isobit"))

    def configure(self, vendors, architectures):
        settings = [f"-DISOBIT_GPU={vendors}", f"-DISOBIT_ARCHITECTURES={architectures}"]
        wheel = ["-DSKBUILD_PROJECT_NAME=isobit", "-DISOBIT_BUILD_COMMAND=OFF"]
        return ["cmake", "-G", "Ninja", "-S", ROOT, "-B", self.folder, *wheel, *settings]

    def test_each_vendor_gets_its_own_architectures(self):
        self.assertIn("cpu nvidia amd", run(*self.configure("nvidia,amd", "sm_90,gfx942,sm_80")))
        for vendor, expected in [("nvidia", '"sm_90,sm_80"'), ("amd", '"gfx942"')]:
            (cache,) = self.folder.glob(f"isobit_{vendor}-prefix/tmp/*-cache-*.cmake")
            self.assertIn(f"ISOBIT_ARCHITECTURES {expected}", cache.read_text())

        self.assertIn("names gfx942", attempt(*self.configure("nvidia", "sm_90,gfx942")))
        self.assertIn("'nvidia,intel'", attempt(*self.configure("nvidia,intel", "")))
