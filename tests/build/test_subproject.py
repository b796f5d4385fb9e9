"""isobit inside a parent project that asks for fast math, by FetchContent and add_subdirectory."""

import platform
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from support import BUILDS, ROOT, attempt, build_consumer, copy_consumer, run

UNWANTED = ["CLI11", "nlohmann_json", "OpenSSL", "Boost", "benchmark", "GTest", "Python3"]
SETTINGS = {"ISOBIT_GPU": "none"} | {f"CMAKE_DISABLE_FIND_PACKAGE_{n}": "ON" for n in UNWANTED}


def commit_working_tree(repository):
    """A clone of the checkout would miss whatever is not committed yet."""
    run("git", "init", "--bare", "--initial-branch=main", repository)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    run(*git, "add", "--", ".", ":!.*", cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "commit.gpgSign=false"]
    run(*git, *author, "commit", "-m", "Snapshot", cwd=ROOT)


class Subproject(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        commit_working_tree(cls.folder / "isobit.git")
        consumer = copy_consumer(cls.folder)
        url = (cls.folder / "isobit.git").as_uri()
        cls.tree = build_consumer(cls.folder, "git", GIT_URL=url, ALSO_LANGUAGE="CXX", **SETTINGS)

        plain = cls.folder / "plain"
        sources = [consumer / "mhc_digest.cpp", BUILDS["cpu"] / "lib/libisobit.a"]
        run("c++", "-std=c++20", f"-I{ROOT}/include", *sources, "-pthread", "-o", plain)
        cls.expected = run(plain)

    def test_fast_math_changes_no_bit(self):
        for library in ("isobit", "static"):
            run(self.tree / f"c_{library}")
            self.assertEqual(run(self.tree / f"cpp_{library}"), self.expected)

    def test_it_would_if_the_parents_flags_won(self):
        self.assertNotEqual(run(self.tree / "cpp_unprotected"), self.expected)
        wrong = attempt(self.tree / "c_unprotected")
        self.assertIn("subnormal input", wrong)
        self.assertIn("subnormal result", wrong)
        if platform.machine() != "x86_64" or " fma " in Path("/proc/cpuinfo").read_text():
            self.assertIn("contraction", wrong)

    def test_loading_the_library_does_not_make_a_process_flush_subnormals(self):
        library = self.tree / "_deps/isobit-build/lib/libisobit.so"
        script = f"import ctypes; ctypes.CDLL('{library}'); print((float('5e-324') * 2).hex())"
        self.assertEqual(float.fromhex(run(sys.executable, "-c", script)), 1e-323)

    def test_the_linker_cannot_replace_our_arithmetic_with_the_parents(self):
        symbols = run("nm", "-C", self.tree / "_deps/isobit-build/lib/libisobit.a")
        weak = re.findall(r" W (.*)", symbols)
        self.assertTrue(weak)
        # Containers only move floats. What computes with them takes them by value or reference.
        computing = r"[( ](float|double)( const&)?[,)]"
        shared = [name for name in weak if "isobit::" not in name and re.search(computing, name)]
        self.assertEqual([name for name in shared if "std::vector<" not in name], [])

    def test_nothing_but_the_library_is_built_or_installed(self):
        targets = run("ninja", "-C", self.tree, "-t", "targets", "all")
        self.assertIn("isobit_static", targets)
        self.assertNotRegex(targets, "isobit_(command|tools|tests|bench|simulator)")
        run("cmake", "--install", self.tree, "--prefix", self.folder / "prefix")
        self.assertFalse((self.folder / "prefix").exists())

    def test_a_parent_that_has_only_c_can_add_the_folder(self):
        # Where FetchContent would put it, so that ccache knows the objects.
        source = shutil.copytree(self.tree / "_deps/isobit-src", self.folder / "c/_deps/isobit-src")
        tree = build_consumer(self.folder, "c", SOURCE_DIR=source, **SETTINGS)
        for library in ("isobit", "static"):
            run(tree / f"c_{library}")
