"""What the package tests share. `tools/test package` makes the builds that they use."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILDS = {name: ROOT / "build" / name for name in os.environ.get("ISOBIT_BUILDS", "cpu").split()}


def start(*command, cwd="/", **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def describe(done):
    return f"{done.args} gave {done.returncode}:\n{done.stdout[-8000:]}{done.stderr[-8000:]}"


def run(*command, **options):
    """The output of a command that must succeed."""
    done = start(*command, **options)
    assert done.returncode == 0, describe(done)
    return done.stdout


def attempt(*command, **options):
    """The complaint of a command that must fail."""
    done = start(*command, **options)
    assert done.returncode > 0, describe(done)
    return done.stderr


def copy_consumer(folder):
    return shutil.copytree(ROOT / "tests/build/consumer", folder / "consumer")


def configure_command(folder, tree, **settings):
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    return ["cmake", "-G", "Ninja", "-S", folder / "consumer", "-B", folder / tree, *defines]


def build_consumer(folder, tree, **settings):
    """Builds the copy of the consumer that is in `folder`, and returns its build tree."""
    run(*configure_command(folder, tree, CMAKE_CXX_COMPILER_LAUNCHER="ccache", **settings))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    run("cmake", "--build", folder / tree, "--parallel", jobs, CCACHE_BASEDIR=folder)
    return folder / tree


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
