import os
import shutil
import signal
from pathlib import Path

from driver import NMT, PRELOAD, CliTest


class RunTest(CliTest):
    def test_streams_and_status_pass_through(self):
        result = self.nmt("run", "sh", "-c", "cat; echo oops >&2; exit 7", input="a\n", status=7)
        self.assertEqual(result.stdout, "a\n")
        self.assertTrue(result.stderr.startswith("oops\n"))
        [recording] = self.folder.glob("sh.*.nmt")
        self.assertIn("status 7", self.nmt("report", recording).stdout)
        self.assertEqual(list(self.ledgers.iterdir()), [])

    def test_a_program_that_becomes_another_user(self):
        nobody = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
        if self.call(*nobody, "test", "-r", PRELOAD, status=None).returncode != 0:
            self.skipTest("needs root, and a build that other users can read")
        self.folder.chmod(0o755)
        self.nmt("run", "-o", "r", "--", *nobody, self.build(), "large", "children")
        self.assertEqual(self.under("take_large", "r"), 80_000_000)
        self.assertEqual(self.sql("r", "SELECT count(*) FROM snapshot"), ["201"])
        self.assertEqual(list(self.ledgers.iterdir()), [])
        self.assertEqual(list(Path("/dev/shm/nmt-65534").glob("run-*")), [])

    def test_signals_are_relayed(self):
        run, _ = self.start(NMT, "run", "-o", "r", self.build(), "small", "wait")
        run.terminate()
        self.assertEqual(run.wait(), -signal.SIGTERM)
        self.assertEqual(self.under("take_small", "r"), 10_000_000)

    def test_sigkill_loses_nothing(self):
        self.nmt("run", "-o", "r", self.build(), "small", "large", "die", status=-signal.SIGKILL)
        for target in ["r", *self.sql("r", "SELECT pid FROM snapshot")]:
            self.assertEqual(self.under("take_small", target), 10_000_000)
            self.assertEqual(self.under("take_large", target), 80_000_000)

    def test_metrics(self):
        self.nmt("run", "-o", "r", self.build(), "large", "free", "small", "arena")
        for function, metric, value in [
            ("take_large", "live-bytes", 0),
            ("take_large", "At_Peak", 80_000_000),
            ("take_small", "at-peak", 0),
            ("take_large", "total-blocks", 1),
            ("reserve_arena", "reserved", 1 << 30),
            ("reserve_arena", "committed", 1 << 20),
        ]:
            self.assertEqual(self.under(function, "r", "--metric", metric), value, metric)

    def test_children_are_saved_while_the_program_runs(self):
        run, pid = self.start(NMT, "run", "-o", "r", self.build(), "children", "wait")
        self.wait_until(lambda: len(self.left()) == 1)
        run.stdin.close()
        self.assertEqual(run.wait(), 0)
        children = self.sql("r", f"SELECT pid FROM snapshot WHERE parent_pid = {pid}")
        self.assertEqual(len(children), 200)
        self.assertEqual(self.under("take_small", "r"), 0)
        self.assertEqual(self.under("take_small", "r", "--process", children[-1]), 10_000_000)
        self.refused("no process 1", "report", "r", "--process", 1)

    def test_no_follow(self):
        result = self.nmt("run", "-o", "r", "--no-follow", "sh", "-c", "env; true")
        self.assertNotIn("LD_PRELOAD", result.stdout)
        self.assertEqual(self.sql("r", "SELECT count(*) FROM snapshot"), ["1"])

    def test_a_daemon_outlives_the_run(self):
        run, daemon = self.start(NMT, "run", "-o", "r", self.build(), "small", "detach", "wait")
        self.assertEqual(run.wait(), 0)
        self.assertEqual(self.under("take_large", "r", "--process", daemon), 80_000_000)
        self.assertEqual(self.under("take_small", daemon), 10_000_000)

    def test_the_program_survives_the_death_of_nmt(self):
        run, pid = self.start(NMT, "run", "-o", "r", self.build(), "wait", "small", "wait")
        run.kill()
        run.wait()
        self.advance(run)
        self.assertEqual(self.under("take_small", pid), 10_000_000)
        run.stdin.close()
        self.wait_until(lambda: "Removed 1" in self.nmt("clean").stdout)
        self.assertEqual(list(self.ledgers.iterdir()), [])

    def test_an_installation_path_with_a_space(self):
        for folder, path in [("bin", NMT), ("lib", PRELOAD)]:
            (self.folder / "my tools" / folder).mkdir(parents=True)
            shutil.copy(path, self.folder / "my tools" / folder / Path(path).name)
        self.call("my tools/bin/nmt", "run", "-o", "r", self.build(), "small")
        self.assertEqual(self.under("take_small", "r"), 10_000_000)

    def test_a_static_program_gets_an_explanation(self):
        (self.folder / "r").write_text("precious")
        self.refused("statically linked", "run", "-o", "r", self.build("-static"))
        self.assertEqual((self.folder / "r").read_text(), "precious")

    def test_an_exec_into_an_untracked_program_is_pointed_out(self):
        result = self.nmt("run", "-o", "r", "env", self.build("-static"))
        self.assertIn("went on with a program", result.stderr)

    def test_bad_input_stops_it_before_the_program_starts(self):
        os.mkfifo(self.folder / "pipe")
        for cause, *options in [
            ("No such file", "-o", "missing/r"),
            ("a folder", "-o", "."),
            ("not a regular file", "-o", "pipe"),
            ("'loud'", "--level", "loud"),
            ("'0'", "--depth", "0"),
            ("'soon'", "--interval", "soon"),
            ("'--colour'", "--colour"),
        ]:
            self.refused(cause, "run", *options, "--", "echo", "started")
        self.refused("missing operand", "run", "--")
        self.refused("No such file", "run", "no-such-program")
        self.refused("unknown command", "walk")

    def test_bad_recordings(self):
        self.nmt("run", "-o", "r", "true")
        whole = (self.folder / "r").read_bytes()
        for cause, content in [("truncated", whole[:9000]), ("not an", b"text"), ("not an", b"")]:
            (self.folder / "bad").write_bytes(content)
            self.refused(cause, "report", "bad")
        self.refused("No such file", "report", "missing")
        self.refused("must not replace", "report", "r", "-o", "r")
        self.refused("'xml'", "report", "r", "--format", "xml")
