"""Recordings with known figures, a process with known memory, and the tools that tests need."""

import os
import shutil
import unittest
from pathlib import Path

from driver import CliTest

MIB = 1 << 20
DOCS = Path(__file__).resolve().parents[2] / "docs"
VIEWS = ("stack", "function", "library", "category", "thread")


def needs(*tools):
    return unittest.skipUnless(all(map(shutil.which, tools)), f"needs {' and '.join(tools)}")


class FormatsTest(CliTest):
    def recording(self, kind):
        """See make_recording.c. "after" has 71 MiB live, and "before" 31."""
        self.call(os.environ["MAKE_RECORDING"], kind, f"{kind}.nmt")
        return f"{kind}.nmt"

    def report(self, kind, format, *options):
        return self.nmt("report", self.recording(kind), "--format", format, *options).stdout

    def diff(self, format, *options):
        recordings = map(self.recording, ("before", "after"))
        return self.nmt("diff", *recordings, "--format", format, *options).stdout

    def subject(self, *arguments):
        return self.start(os.environ["SUBJECT"], *arguments, preloaded=True)

    def pprof(self, *arguments):
        self.env["PPROF_TMPDIR"] = str(self.folder)
        return self.call("go", "tool", "pprof", "-unit=B", *arguments).stdout
