"""What the Python tests in this folder share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["NMT_BUILD_FOLDER"])
NMT = BUILD / "bin/nmt"
ROUNDS = int(os.environ.get("NMT_ATTACH_ROUNDS", "5"))


def attempt(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=120, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def stacks(target, metric="live-bytes"):
    """Each stack's function names, outermost first, with its value."""
    folded = run(NMT, "report", target, "--format", "folded", "--metric", metric)
    rows = (line.rpartition(" ") for line in folded.splitlines())
    return [(stack.split(";"), int(value)) for stack, _, value in rows]


def total_under(function, rows):
    return sum(value for names, value in rows if function in names)


class Case(unittest.TestCase):
    """Has a folder for its programs and ledgers."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        os.environ["NMT_DIR"] = str(cls.folder / "ledgers")

    @classmethod
    def compile(cls, name, source, *options):
        output = cls.folder / name
        if not output.exists():
            run("cc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", HERE / source, *options,
                "-o", output)
        return output

    @classmethod
    def library(cls, name, source, *options):
        return cls.compile(name, source, "-shared", "-fPIC", *options)

    def enter(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def record(self, *command, **options):
        recording = self.folder / "run.nmt"
        run(NMT, "run", "-o", recording, "--", *command, **options)
        return recording
