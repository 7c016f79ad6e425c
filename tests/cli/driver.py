"""Runs the nmt command as a user would, in a folder of its own."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

NMT = os.environ["NMT"]
PRELOAD = os.environ["NMT_PRELOAD"]
SOURCES = Path(__file__).resolve().parent


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state_of(pid):
    """Its letter in /proc, which is X once the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "X"


class CliTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nmt-test-"))
        self.addCleanup(subprocess.run, ["rm", "-rf", self.folder])
        self.ledgers = self.folder / "ledgers"
        self.temporary = self.folder / "temporary"
        self.temporary.mkdir()
        self.env = {
            **os.environ,
            "DEBUGINFOD_URLS": "",
            "NMT_DIR": str(self.ledgers),
            "TMPDIR": str(self.temporary),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "XDG_STATE_HOME": str(self.folder / "state"),
        }

    def call(self, *command, status=0, **options):
        result = subprocess.run(
            [str(word) for word in command],
            **{"cwd": self.folder, "env": self.env, "input": "", **options},
            capture_output=True, text=True, errors="replace", timeout=500,
        )
        if status is not None:
            self.assertEqual(result.returncode, status, result.stderr)
        return result

    def nmt(self, *arguments, **options):
        return self.call(NMT, *arguments, **options)

    def refused(self, cause, *arguments):
        result = self.nmt(*arguments, status=None)
        self.assertGreater(result.returncode, 0, arguments)
        self.assertEqual((result.stdout, result.stderr.count("\n")), ("", 1), result.stderr)
        self.assertIn(cause, result.stderr)

    def build(self, *flags, source="actor.c", name="actor"):
        compiler = os.environ["CXX" if source.endswith(".cc") else "CC"]
        self.call(compiler, "-O1", "-g", "-pthread", *flags, SOURCES / source, "-o", name)
        return self.folder / name

    def start(self, *command, preloaded=False):
        """Returns the process, and the PID of the actor once that waits."""
        process = subprocess.Popen(
            [str(word) for word in command], cwd=self.folder, bufsize=0,
            env={**self.env, "LD_PRELOAD": PRELOAD} if preloaded else self.env,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process, int(process.stdout.readline())

    def advance(self, process):
        process.stdin.write(b"!")
        process.stdout.readline()

    def stacks(self, *arguments, command="report"):
        lines = self.nmt(command, *arguments, "--format", "folded").stdout.splitlines()
        return [(line.rpartition(" ")[0].split(";"), int(line.split()[-1])) for line in lines]

    def under(self, function, *arguments):
        return sum(value for stack, value in self.stacks(*arguments) if function in stack)

    def sql(self, recording, query):
        return self.call("sqlite3", recording, query).stdout.split()

    def left(self):
        return sorted(self.ledgers.rglob("*.ledger"))

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
