"""Starts the programs of this folder, and has nmt scan them."""

import json
import os

from driver import PRELOAD, CliTest

HOST, KEEPER, LINKED, LOSER = (os.environ[name] for name in ("HOST", "KEEPER", "LINKED", "LOSER"))
JEMALLOC, TCMALLOC = os.environ["JEMALLOC"], os.environ["TCMALLOC"]
CAN_FORK = os.environ["NMT_ARCH"] == "x86_64"


def lost(report):
    return report["totals"]["lost_bytes"], report["totals"]["lost_blocks"]


def functions(report, row):
    return [report["frames"][frame]["function"] for frame in row["stack"]]


def chain(report, holder):
    """The functions that allocated the blocks on the way, and last the root."""
    rest = [holder["root"]] if "root" in holder else chain(report,
                                                           report["holders"][holder["parent"]])
    return [functions(report, holder)[0], *rest]


class LeakTest(CliTest):
    def launch(self, *command, libraries=(PRELOAD,), **variables):
        settings = {"LD_PRELOAD": " ".join(libraries), **variables}
        return self.start("env", *(f"{name}={value}" for name, value in settings.items()), *command)

    def play(self, process, *scenes):
        for scene in scenes:
            process.stdin.write(f"{scene}\n".encode())
            process.stdout.readline()

    def loser(self, *scenes, **options):
        process, pid = self.launch(LOSER, **options)
        self.play(process, *scenes)
        return pid

    def scan(self, target, *options):
        """The report, with what nmt said beside it under "said"."""
        result = self.nmt("leaks", target, "-f", "json", *options, status=None)
        self.assertNotEqual(result.stdout, "", result.stderr)
        report = {**json.loads(result.stdout), "said": result.stderr}
        self.assertEqual(result.returncode, int(lost(report)[1] > 0))
        return report

    def record(self, *scenes, options=(), arguments=(), status=0):
        return self.nmt("run", "--leaks", "-o", "run.nmt", *options, "--", LOSER, *arguments,
                        input=" ".join(scenes), status=status)
