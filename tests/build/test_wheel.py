"""The wheel that `tools/test package` has built and installed, and the choices of its build."""

import ctypes
import zipfile
from pathlib import Path

from support import ROOT, Case, attempt, run

PACKAGE = ROOT / "build/package"
PYTHON = PACKAGE / "venv/bin/python"


class Wheel(Case):
    def test_it_serves_any_python_and_holds_only_the_package(self):
        (wheel,) = PACKAGE.glob("dist/isobit-*-py3-none-linux_*.whl")
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if ".dist-info/" not in name]
            library = archive.extract("isobit/lib/libisobit_cpu.so", self.folder)
        others = {name for name in names if not name.endswith((".py", ".typed", "/"))}
        self.assertEqual(others, {"isobit/lib/libisobit_cpu.so"})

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
