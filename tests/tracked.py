"""For tests that compile programs of their own folder, and read their stacks."""

import os
from pathlib import Path

from scratch import ScratchTest, attempt, run

HERE = Path.cwd()
BUILD = Path(os.environ["NMT_BUILD_FOLDER"])
NMT = BUILD / "bin/nmt"
ROUNDS = int(os.environ.get("NMT_ATTACH_ROUNDS", "5"))


def stacks(target, metric="live-bytes"):
    """Each stack's function names, outermost first, with its value."""
    folded = run(NMT, "report", target, "--format", "folded", "--metric", metric)
    rows = (line.rpartition(" ") for line in folded.splitlines())
    return [(stack.split(";"), int(value)) for stack, _, value in rows]


def total_under(function, rows):
    return sum(value for names, value in rows if function in names)


class Case(ScratchTest):
    """Has a folder for its programs and ledgers."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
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

    def need_library(self, name):
        """The system's may be missing, or need a later glibc than the compiler's."""
        run("cc", "-xc", "-", "-o", self.folder / "empty", input="int main(void) { return 0; }")
        if attempt(self.folder / "empty", variables={"LD_PRELOAD": name}).stderr:
            self.skipTest(f"needs {name}")

    def enter(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def record(self, *command, **options):
        recording = self.folder / "run.nmt"
        run(NMT, "run", "-o", recording, "--", *command, **options)
        return recording
