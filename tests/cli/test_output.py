"""Recordings are not lost, and replace nothing that is worth more."""

import contextlib
import os
import resource
import shutil
import sqlite3
import struct
import sys

from driver import NMT, SOURCES, CliTest, children_of, state_of

COUNT = "SELECT count(*) FROM snapshot"

LATER_COLUMNS = ("_variance", "sample_bytes", "lost", "temporary", "has_sizes",
                 "inherited", "family", "title", "is_partial")


class OutputTest(CliTest):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"
        self.out.mkdir()

    def gather(self, *actions, output="out/r.nmt"):
        """Starts a run, and returns once it has saved 200 children."""
        run, pid = self.start(NMT, "run", "-o", output, self.build(), "children", "wait", *actions)
        self.wait_until(lambda: len(self.left()) == 1)
        return run, pid

    def finish(self, run, status=0):
        run.stdin.close()
        self.assertEqual(run.wait(), status)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def kill_nmt(self, run):
        children = children_of(run.pid)
        run.kill()
        run.wait()
        self.wait_until(lambda: sum(state_of(pid) not in "ZX" for pid in children) == 1)

    def in_small_folder(self, folder, size, *command, **options):
        script = 'mount -t tmpfs -o size=$0 none "$1" && shift && "$@"'
        mount = ["unshare", "-m", "sh", "-c", script]
        if self.call(*mount, size, folder, "true", status=None).returncode != 0:
            self.skipTest("needs the right to mount")
        return self.call(*mount, size, folder, *command, **options)

    def test_recordings_and_baselines_are_private(self):
        self.addCleanup(os.umask, os.umask(0o022))
        for name in "r", "saved":
            (self.out / name).write_text("old")
        run, pid = self.gather(output="out/r")
        self.nmt("baseline", pid)
        self.nmt("save", pid, "-o", "out/saved")
        self.nmt("report", pid, "-o", "out/report")
        [baseline], [spool] = self.ledgers.glob("*.baseline"), self.temporary.iterdir()
        self.assertEqual([file.stat().st_mode & 0o777 for file in (baseline, spool)], [0o600] * 2)
        self.finish(run)
        self.assertEqual({file.name: file.stat().st_mode & 0o777 for file in self.out.iterdir()},
                         {"r": 0o600, "saved": 0o600, "report": 0o644})

    def test_the_program_sees_no_draft_and_may_remove_the_folder(self):
        run, _ = self.gather()
        self.out.rmdir()
        self.finish(run)
        self.assertEqual(self.sql("out/r.nmt", COUNT), ["201"])

    def test_the_working_folder_is_removed(self):
        result = self.nmt("run", "rmdir", self.out, cwd=self.out)
        [recording] = self.out.iterdir()
        self.assertIn(f"`nmt report {recording}`", result.stderr)

    def test_the_spool_is_removed(self):
        run, _ = self.gather("children")
        shutil.rmtree(self.temporary)
        self.temporary.mkdir()
        self.advance(run)
        self.finish(run)
        self.assertEqual(self.sql("out/r.nmt", COUNT), ["401"])

    def test_the_spool_cannot_be_made(self):
        self.nmt("run", "-o", "r", self.build(), "children", env={**self.env, "TMPDIR": "/proc"})
        self.assertEqual(self.sql("r", COUNT), ["201"])

    def test_the_temporary_folder_fills_up(self):
        command = [NMT, "run", "-o", "r", self.build(), "children", "children", "children", "small"]
        for size in "4k", "160k", "64m":
            self.in_small_folder(self.temporary, size, *command)
            self.assertEqual(self.sql("r", COUNT), ["601"])
            for pid in self.sql("r", "SELECT pid FROM snapshot WHERE id % 100 = 1"):
                self.assertEqual(self.under("take_small", "r", "--process", pid), 10_000_000)

    def test_the_output_folder_is_full(self):
        for action, count in ("small", "1"), ("children", "201"):
            command = [NMT, "run", "-o", "out/r.nmt", self.build(), action]
            result = self.in_small_folder(self.out, "4k", *command, status=125)
            [kept] = self.temporary.iterdir()
            self.assertIn(f"is full; the recording is in {kept}\n", result.stderr)
            self.assertEqual(self.sql(kept, COUNT), [count])
            kept.unlink()

    def test_no_file_can_be_written(self):
        run, pid = self.gather("children", "small")
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        self.advance(run)
        self.finish(run, status=125)
        self.assertEqual(list(self.out.iterdir()), [])
        self.nmt("save", pid, "-o", "r")
        self.assertEqual(self.under("take_small", "r"), 10_000_000)

    def test_nmt_is_killed(self):
        run, pid = self.gather()
        (self.out / f"nmt-draft-{run.pid}-1").touch()
        self.kill_nmt(run)
        self.assertEqual([*self.out.iterdir(), *self.temporary.iterdir()], [self.out / "r.nmt"])
        self.assertEqual(self.sql("out/r.nmt", COUNT), ["200"])
        self.assertIn("not in this recording", self.nmt("report", "out/r.nmt").stdout)
        self.refused("other processes", "save", pid, "-o", "out/r.nmt")
        self.nmt("save", pid, "-o", "out/launched.nmt")

    def test_a_rescue_replaces_nothing(self):
        (self.out / "r.nmt").write_text("old")
        run, pid = self.gather()
        self.kill_nmt(run)
        self.assertEqual((self.out / "r.nmt").read_text(), "old")
        [rescued] = self.out.glob(f"r.{pid}-*.nmt")
        self.assertEqual(self.sql(rescued, COUNT), ["200"])

    def tear(self, spool):
        """Leaves it as a writer does that is killed in the middle of a transaction."""
        self.call(sys.executable, "-c", "import os, sqlite3, sys; "
                  "database = sqlite3.connect(sys.argv[1]); database.executescript("
                  "'PRAGMA cache_size = 1; BEGIN; DELETE FROM site; DELETE FROM loss;"
                  "UPDATE snapshot SET command = zeroblob(9999)'); os._exit(0)", spool)
        self.assertEqual(len(list(self.temporary.iterdir())), 2)

    def test_nmt_is_killed_in_a_transaction(self):
        run, _ = self.gather()
        self.tear(*self.temporary.iterdir())
        self.kill_nmt(run)
        self.assertEqual(self.under("take_small", "out/r.nmt"), 10_000_000)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_the_witness_is_killed_too(self):
        run, pid = self.gather()
        [witness] = set(children_of(run.pid)) - {pid}
        os.kill(witness, 9)
        self.kill_nmt(run)
        [spool] = self.temporary.glob(f"nmt-run.{pid}-*.nmt")
        self.tear(spool)
        self.assertEqual(self.under("take_small", spool), 10_000_000)

    def test_a_missing_process_is_pointed_out(self):
        script = 'echo damaged >"$NMT_DIR/99999999-1-1.ledger"'
        for options in [], ["-q"]:
            result = self.nmt("run", *options, "-o", "r", "sh", "-c", script)
            self.assertEqual(result.stderr.count("1 process is missing"), 1)
        self.assertIn("1 process is missing", self.nmt("report", "r").stdout)

    def test_no_command_replaces_a_program_or_a_ledger(self):
        self.nmt("run", "-o", "r", self.build(), "die", status=-9)
        (self.folder / "script").write_text("#!/bin/sh\n")
        (self.folder / "link").symlink_to("actor")
        for kind, file in [("program", "actor"), ("program", "script"), ("program", "link"),
                           ("ledger", *self.left())]:
            for command, *operands in [("run", "echo"), ("save", "r"), ("report", "r"),
                                       ("diff", "r", "r")]:
                self.refused(f"is a {kind}", command, "-o", file, *operands)

    def test_run_replaces_nothing_that_its_command_names(self):
        (self.folder / "app.py").write_text("print()")
        os.link(self.folder / "app.py", self.folder / "alias")
        for word in "app.py", "./alias", "--input=app.py":
            self.refused("named in the command", "run", "-o", "app.py", "echo", word)
        for _ in range(2):
            self.nmt("run", "-o", "r", "echo", "r")

    def test_a_program_that_the_run_builds(self):
        self.build()
        result = self.nmt("run", "-o", "out/app", "sh", "-c", "cp actor out/app", status=125)
        self.call("cmp", "actor", "out/app")
        self.nmt("report", result.stderr.split("the recording is in ")[1].strip())

    def test_save_replaces_no_recording_by_less_of_itself(self):
        self.nmt("run", "-o", "r", self.build(), "children", "die", status=-9)
        child, pid = self.sql("r", "SELECT pid FROM snapshot WHERE id IN (1, 201)")
        os.link(self.folder / "r", self.folder / "alias")
        self.nmt("save", "r", "-o", "one")
        for source in ["r"], ["alias"], ["one"], [pid], ["r", "--process", child]:
            self.refused("other processes", "save", *source, "-o", "r")
        self.refused("that it ended", "save", pid, "-o", "one")
        self.nmt("save", "one", "-o", "one")

        _, live = self.start(self.build(), "wait", preloaded=True)
        for options in [], [], ["--duration", "10ms"], ["--duration", "10ms"]:
            self.nmt("save", live, *options, "-o", "r")
        self.refused("a timeline", "save", live, "-o", "r")

    def contents(self, recording, pid, later_columns=()):
        """All rows of a process, with each stack as its frames, read as docs/recording.md says."""
        with contextlib.closing(sqlite3.connect(self.folder / recording)) as database:
            database.row_factory = sqlite3.Row
            rows = database.execute
            [process] = rows("SELECT * FROM snapshot WHERE pid = ?", [pid])
            snapshot = process["id"]
            [own] = rows("SELECT * FROM stacks WHERE snapshot = ?", [snapshot])
            blobs = rows("SELECT nodes FROM stacks WHERE snapshot BETWEEN ? AND ? "
                         "ORDER BY snapshot", [dict(own).get("base", snapshot), snapshot])
            nodes = list(struct.iter_unpack("<II", b"".join(blob for blob, in blobs)))
            frames = {row[0]: row[1:] for row in rows("SELECT * FROM frame")}

            def expand(stack):
                return [frames[nodes[stack][1]], *expand(nodes[stack][0])] if stack else []

            def released(row):
                """Without the columns that later versions added."""
                later = [key for key in row.keys()
                         if any(word in key for word in later_columns)]
                self.assertFalse(any(row[key] for key in later))
                later += ["known_as", "parent_namespace"]  # which follow from the others
                return [expand(row[key]) if key.endswith("stack") else row[key]
                        for key in row.keys()[1:] if key not in later]

            return released(process), {
                table: list(map(released,
                                rows(f"SELECT * FROM {table} WHERE snapshot = ?", [snapshot])))
                for table in ("category", "site", "loss", "warning", "thread", "space",
                              "thread_stacks", "region", "timeline", "growth")}

    def test_version_1_opens_whole(self):
        self.call("sqlite3", "v1", input=(SOURCES / "recording_v1.sql").read_text())
        pids = self.sql("v1", "SELECT pid FROM snapshot")
        self.assertEqual(len(pids), 3)
        for pid in pids:
            self.nmt("save", "v1", "--process", pid, "-o", "new")
            self.assertEqual(self.contents("new", pid, LATER_COLUMNS), self.contents("v1", pid))
        self.assertEqual(self.sql("new", "PRAGMA user_version"), ["3"])
        self.assertEqual(self.under("leak_steadily", "v1"), 823_000)
        self.assertIn("./actor large worker", self.nmt("report", "v1").stdout)
        self.refused("other processes", "save", "v1", "-o", "v1")

    def test_a_process_is_the_same_with_its_stacks_shared(self):
        self.build()
        self.nmt("run", "-o", "r", "sh", "-c", "./actor small worker; ./actor arena worker; :")
        self.assertEqual(self.sql("r", "SELECT base FROM stacks"), ["1"] * 3)
        for pid in self.sql("r", "SELECT pid FROM snapshot"):
            self.nmt("save", "r", "--process", pid, "-o", pid + ".nmt")
            self.assertEqual(self.contents(pid + ".nmt", pid), self.contents("r", pid))
