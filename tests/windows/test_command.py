"""nmt.exe under Wine, on subject.c."""

import gzip
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BIN = Path(os.environ["NMT_BUILD_FOLDER"]) / "bin"
WINE = os.environ["WINE"]
SOURCE = Path(__file__).with_name("subject.c")
CACHE_BYTES, INDEX_BYTES = 100000, 7777
PROGRAM = "mitt prögram 程序.exe"


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if f"/* line: {mark} */" in line)


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def stack_of(report, category):
    site, = (site for site in report["sites"] if site["category"] == category)
    frames = (report["frames"][index] for index in site["stack"])
    return [(frame["function"], Path(frame.get("file", "")).name, frame.get("line"))
            for frame in frames]


class Command(unittest.TestCase):
    """Every path has spaces, and letters that no code page has together."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="nmt å 試験 ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.ledgers = self.folder / "böcker 帳簿"
        self.variables = {**os.environ, "NMT_DIR": windows_path(self.ledgers),
                          "NMT_LEVEL": "detail", "NMT_PUBLISH": "1", "TZ": "UTC"}
        for library in "nmt.dll", "nmt-report.dll":
            shutil.copy(BIN / library, self.folder)
        self.install("dwarf4")

    def install(self, kind):
        shutil.copy(BIN / f"subject-{kind}.exe", self.folder / PROGRAM)
        if kind == "pdb":
            shutil.copy(BIN / "subject-pdb.pdb", self.folder)

    def attempt(self, *command, status=0):
        done = subprocess.run([str(word) for word in command], cwd=self.folder, env=self.variables,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def nmt(self, *arguments, status=0):
        return self.attempt(WINE, BIN / "nmt.exe", *arguments, status=status)

    def json(self, *arguments):
        return json.loads(self.nmt(*arguments, "-f", "json").stdout)

    def start(self, *steps):
        """Returns the process, and the PID of the one that has paused."""
        process = subprocess.Popen([WINE, self.folder / PROGRAM, *steps], cwd=self.folder,
                                   env=self.variables, text=True, stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)
        return process, int(process.stdout.readline())

    def resume(self, process):
        process.stdin.write("\n")
        process.stdin.flush()
        return process.stdout.readline()

    def terminated(self):
        process, pid = self.start("grow", "pause", "terminate")
        self.resume(process)
        self.assertEqual(process.wait(), 9)
        return pid

    def assert_exact(self, report):
        totals = report["totals"]
        self.assertEqual([totals[name] for name in ("live_bytes", "live_blocks", "reserved_bytes",
                                                    "committed_bytes")],
                         [CACHE_BYTES + INDEX_BYTES, 101, 1 << 20, 8192])
        self.assertEqual(stack_of(report, "db/index")[0],
                         ("grow_index", "subject.c", line_of("grow_index")))
        self.assertEqual(stack_of(report, "db/caché")[:3],
                         [(name, "subject.c", line_of(name))
                          for name in ("add_entry", "fill_cache", "wmain")])

    def test_after_terminate_process_from_a_pdb(self):
        self.install("pdb")
        report = self.json("report", self.terminated())
        self.assert_exact(report)
        self.assertEqual(report["notes"], [])

    def test_after_terminate_process_from_dwarf(self):
        for kind in "dwarf4", "dwarf5":
            with self.subTest(kind):
                self.install(kind)
                report = self.json("report", self.terminated())
                self.assert_exact(report)
                self.assertEqual(report["notes"], [])

    def test_a_pdb_elsewhere_names_a_recording_later(self):
        self.install("pdb")
        pid = self.terminated()
        store = self.folder / "symboler" / "v 1"
        store.mkdir(parents=True)
        pdb = (self.folder / "subject-pdb.pdb").rename(store / "subject-pdb.pdb")
        self.assertIn("No subject-pdb.pdb", self.nmt("report", pid).stdout)
        self.nmt("save", pid, "-o", "a.nmt")
        for target in pid, "a.nmt":
            self.assert_exact(self.json("report", target, "--debug-dir", "symboler"))

        program = (self.folder / PROGRAM).read_bytes()
        guid = program[program.index(b"RSDS") + 4:][:16]
        self.assertIn(guid, pdb.read_bytes())
        pdb.write_bytes(pdb.read_bytes().replace(guid, guid[::-1]))
        self.assertNotIn("grow_index", self.nmt("report", pid, "--debug-dir", "symboler").stdout)

    def test_another_build_gives_no_names(self):
        pid = self.terminated()
        self.install("dwarf5")
        text = self.nmt("report", pid).stdout
        self.assertIn("has changed", text)
        self.assertNotIn("grow_index", text)

    def test_ps_baseline_and_diff_of_a_live_process(self):
        process, pid = self.start("pause", "grow", "pause", "terminate")
        listed, = self.json("ps")["processes"]
        self.assertEqual((listed["pid"], listed["state"], listed["live_bytes"]),
                         (pid, "running", CACHE_BYTES))
        self.assertIn(PROGRAM, listed["command"])
        self.nmt("baseline", pid)
        self.resume(process)
        self.assertEqual(self.json("diff", pid)["totals"]["live_bytes"], INDEX_BYTES)
        self.nmt("save", pid, "--interval", "50ms", "--duration", "4s", "-o", "line.nmt")
        self.assertGreater(len(self.json("report", "line.nmt")["timeline"]), 1)
        self.resume(process)
        process.wait()
        self.assertIn("ended", self.nmt("ps").stdout)

    def test_a_live_process_is_found_in_any_folder(self):
        _, pid = self.start("grow", "pause")
        del self.variables["NMT_DIR"]
        report = self.json("report", pid)
        self.assert_exact(report)
        self.assertEqual(report["notes"], [])

    def test_a_process_with_no_ledger_is_read_from_memory(self):
        self.variables["NMT_PUBLISH"] = "0"
        _, pid = self.start("grow", "pause")
        report = self.json("report", pid)
        self.assert_exact(report)
        self.assertIn("read from the process's memory", report["notes"][0])

    def test_a_live_tree(self):
        _, child = self.start("grow", "paused-child")
        parent, = {row["pid"] for row in self.json("ps")["processes"]} - {child}
        self.assertEqual(self.json("report", "--tree", parent)["totals"]["live_bytes"],
                         2 * CACHE_BYTES + INDEX_BYTES)

    def test_run_passes_arguments_and_the_status(self):
        words = ['a "b" c\\', "試", "-o"]
        done = self.nmt("run", "-o", "körning 1.nmt", "--", PROGRAM, "grow", *words, "fail",
                        status=3)
        self.assertEqual(["".join(chr(int(code, 16)) for code in line.split())
                          for line in done.stdout.splitlines()], words)
        self.assertIn("exited with status 3", done.stderr)
        self.assertIn("fill_cache", done.stderr)
        self.assert_exact(self.json("report", "körning 1.nmt"))
        self.assertEqual(list(self.ledgers.iterdir()), [])

    def test_run_records_a_terminated_program(self):
        self.nmt("run", "-qo", "a.nmt", "-i", "50ms", PROGRAM, "grow", "sleep", "terminate",
                 status=9)
        report = self.json("report", "a.nmt")
        self.assert_exact(report)
        self.assertGreater(len(report["timeline"]), 1)
        self.assertEqual(len(self.json("ps")["processes"]), 1)

    def test_run_records_more_children_than_a_folder_keeps(self):
        self.nmt("run", "-o", "a.nmt", PROGRAM, *["child"] * 40)
        self.assertEqual(self.json("report", "--tree", "a.nmt")["totals"]["total_bytes"],
                         41 * CACHE_BYTES)
        self.assertEqual(list(self.ledgers.iterdir()), [])

    def test_run_explains_a_failure(self):
        self.assertIn("cannot run nothing.exe", self.nmt("run", "nothing.exe", status=127).stderr)
        self.assertIn("must link nmt", self.nmt("run", "cmd", "/c", "exit", status=125).stderr)
        self.assertIn("is a program", self.nmt("run", "-o", PROGRAM, "cmd", status=1).stderr)
        self.assertIn("fill_cache", self.nmt("run", "-o", "NUL", PROGRAM).stderr)
        self.assertEqual(list(self.folder.glob("*.nmt")), [])

    def test_check(self):
        self.nmt("run", "-o", "a.nmt", PROGRAM, "grow")
        self.nmt("check", "a.nmt", "--live", f"db/caché={CACHE_BYTES}")
        self.assertIn("fill_cache", self.nmt("check", "a.nmt", "--live",
                                             f"db/caché={CACHE_BYTES - 1}", status=1).stdout)

    def test_snapshots_inside_the_process(self):
        for kind in "pdb", "dwarf4":
            with self.subTest(kind):
                self.install(kind)
                done = self.attempt(WINE, self.folder / PROGRAM, "grow", "save", "farewell")
                self.assert_exact(self.json("report", "från insidan.nmt"))
                self.assertIn(f"subject.c:{line_of('grow_index')}", done.stderr)

    def test_what_is_absent_says_so(self):
        for arguments in (["attach", "8"], ["top"], ["help", "serve"], ["run", "--leaks", "x"],
                          ["run", "--no-follow", "x"], ["save", "--force", "8"]):
            self.assertIn("not available on Windows", self.nmt(*arguments, status=2).stderr)

    def test_bad_targets(self):
        (self.folder / "a.nmt").write_text("text" * 100)
        for target, cause in (("a.nmt", "not an nmt recording"), ("ingen fil", "No such file"),
                              (".", "irectory"), ("999996", "there is no process")):
            self.assertIn(cause, self.nmt("report", target, status=1).stderr)

    def test_every_format_is_the_same_on_both_systems(self):
        linux = os.environ.get("NMT_FOR_LINUX") or self.skipTest("needs NMT_FOR_LINUX")
        self.nmt("run", "-o", "windows.nmt", PROGRAM, "grow")
        self.variables["NMT_DIR"] = str(self.ledgers)
        self.attempt(linux, "run", "-o", "linux.nmt", "sort", SOURCE)
        for recording in "windows.nmt", "linux.nmt":
            for name in "text", "folded", "json", "pprof", "prometheus", "html":
                with self.subTest(recording=recording, format=name):
                    self.nmt("report", recording, "-f", name, "-o", "här")
                    self.attempt(linux, "report", recording, "-f", name, "-o", "där")
                    here, there = ((self.folder / file).read_bytes() for file in ("här", "där"))
                    if name == "pprof":
                        here, there = gzip.decompress(here), gzip.decompress(there)
                    self.assertEqual(here, there)
                    self.assertGreater(len(here), 100)
