"""Running commands, and a folder for what they make."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path


def attempt(*command, variables=None, **options):
    """variables are added to the environment."""
    options.setdefault("env", {**os.environ, **(variables or {})})
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=500, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


class ScratchTest(unittest.TestCase):
    """The tests of a class share a folder."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)

    def need(self, *programs):
        for program in programs:
            if shutil.which(program) is None:
                self.skipTest(f"needs {program}")
