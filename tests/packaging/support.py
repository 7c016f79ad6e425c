"""What the tests of packaging share."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
CONSUMER = HERE / "consumer"
LIBRARIES = Path(os.environ["NMT_BUILD_FOLDER"]) / "lib"
SHIM = LIBRARIES / "libnmt-preload.so"
ARCHIVE = [LIBRARIES / "libnmt.a"]
SHARED = [LIBRARIES / "libnmt.so", f"-Wl,-rpath,{LIBRARIES}"]


def attempt(*command, variables=None, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          env={**os.environ, **(variables or {})}, timeout=500, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def build(source, folder, *options, generator="Ninja"):
    run("cmake", "-G", generator, "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())


class FolderTest(unittest.TestCase):
    """The tests of a class share a scratch folder."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        cls.preloaded = {"LD_PRELOAD": str(SHIM), "NMT_PUBLISH": "0"}

    @classmethod
    def compile(cls, name, *arguments, compiler="cc"):
        run(compiler, "-O1", "-g", "-D_GNU_SOURCE", f"-I{PROJECT}/core/include", *arguments,
            "-Wl,--fatal-warnings", "-o", cls.folder / name)
        return cls.folder / name

    def need(self, *programs):
        for program in programs:
            if shutil.which(program) is None:
                self.skipTest(f"needs {program}")
