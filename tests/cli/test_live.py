import json
import random
import signal
import struct
import subprocess

from driver import NMT, PRELOAD, CliTest


class LiveTest(CliTest):
    def state_of(self, pid):
        rows = [line.split() for line in self.nmt("ps").stdout.splitlines()]
        return [row[1] for row in rows if row[:1] == [str(pid)]]

    def test_the_list_as_json(self):
        self.assertEqual(json.loads(self.nmt("ps", "-f", "json").stdout), {"processes": []})
        _, pid = self.start(self.build(), "small", "wait", preloaded=True)
        [process] = json.loads(self.nmt("ps", "--format", "JSON").stdout)["processes"]
        self.assertEqual((process["pid"], process["state"]), (pid, "running"))
        self.assertAlmostEqual(process["live_bytes"], 10_000_000, delta=10_000)
        self.refused("text or json", "ps", "--format", "html")

    def test_running_stopped_and_killed(self):
        actor, pid = self.start(self.build(), "small", "large", "wait", preloaded=True)
        self.assertEqual(self.state_of(pid), ["running"])
        self.refused("still running", "clean", pid)
        actor.send_signal(signal.SIGSTOP)
        self.assertEqual(self.under("take_large", pid), 80_000_000)
        actor.kill()
        actor.wait()
        self.assertEqual(self.state_of(pid), ["ended"])
        self.nmt("save", pid, "-o", "r")
        for target in pid, "r":
            self.assertEqual(self.under("take_small", target), 10_000_000)
            self.assertEqual(self.under("take_large", target), 80_000_000)
        self.nmt("clean")
        self.refused("no process", "report", pid)

    def test_a_process_is_found_in_any_folder(self):
        _, pid = self.start(self.build(), "small", "wait", preloaded=True)
        self.env["NMT_DIR"] = str(self.folder / "elsewhere")
        self.assertEqual(self.under("take_small", pid), 10_000_000)

    def test_other_namespaces(self):
        unshare = ["unshare", "-Urpm", "--kill-child", "--mount-proc"]
        if self.call(*unshare, "true", status=None).returncode != 0:
            self.skipTest("namespaces are not permitted")
        self.build()
        script = (
            "mkdir in && mount -t tmpfs none in && mv actor in && "
            f"NMT_DIR=in/ledgers LD_PRELOAD={PRELOAD} exec in/actor small wait"
        )
        outer, inner_pid = self.start(*unshare, "sh", "-c", script)
        self.assertEqual(inner_pid, 1)
        pid = self.call("pgrep", "-P", outer.pid).stdout.strip()
        self.assertEqual(self.under("take_small", pid), 10_000_000)

    def test_untracked_and_reused_pids(self):
        actor = self.build()
        _, untracked = self.start(actor, "wait")
        self.refused("not tracked", "report", untracked)
        self.start(actor, "small", "wait", preloaded=True)[0].kill()
        self.wait_until(lambda: "ended" in self.nmt("ps").stdout)
        [ledger] = self.left()
        with ledger.open("r+b") as file:  # an earlier start, and the untracked process's PID
            _, namespace, ticks = ledger.stem.split("-")
            header = file.read(1024)
            file.seek(header.index(struct.pack("Q", int(ticks))))
            file.write(struct.pack("Q", 1))
        ledger.rename(ledger.with_name(f"{untracked}-{namespace}-1.ledger"))
        self.assertIn("now belongs", self.nmt("report", untracked).stdout)

    def test_baseline_and_diff(self):
        actor, pid = self.start(
            self.build(), "small", "wait", "free", "large", "wait", preloaded=True
        )
        self.refused("no baseline", "diff", pid)
        self.nmt("baseline", pid)
        self.advance(actor)
        text = self.nmt("diff", pid, "--scale", "b").stdout
        self.assertRegex(text, r"(?s)\+80000000 .*take_large.*-10000000 .*take_small")

    def test_different_builds_match_by_symbol(self):
        self.nmt("run", "-o", "old", self.build("-O0", name="v1"), "small")
        self.nmt("run", "-o", "new", self.build(name="v2"), "small", "large")
        text = self.nmt("diff", "old", "new", "--view", "stack").stdout
        self.assertIn("take_large", text)
        self.assertNotIn("take_small", text)

    def test_thread_stacks(self):
        _, pid = self.start(self.build(), "worker", "worker", "wait", preloaded=True)
        self.nmt("save", pid, "-o", "r")
        query = "SELECT sum(threads), min(touched_bytes BETWEEN 1 AND reserved_bytes / 4)"
        self.assertEqual(self.sql("r", query + " FROM thread_stacks"), ["3|1"])
        self.assertIn("start_worker", self.nmt("report", "r", "--detail").stdout)

    def test_timelines_name_the_leak(self):
        run, pid = self.start(
            NMT, "run", "-o", "run", "--interval", "20ms", self.build(), "small", "wait", "leak"
        )
        run.stdin.write(b"!")

        def saved_growth():
            self.nmt("save", pid, "-o", "save", "--interval", "20 ms", "--duration", "1s")
            return self.sql("save", "SELECT count(*) FROM growth") == ["1"]

        self.wait_until(saved_growth)
        self.assertRegex(self.nmt("report", "save").stdout, r"(?s)Per second.*leak_steadily")
        run.terminate()
        run.wait()
        self.assertGreater(int(self.sql("run", "SELECT count(*) FROM timeline")[0]), 1)

    def test_dead_ledgers_are_bounded_with_no_help(self):
        command = [self.build(), "small", "die"]
        env = {**self.env, "LD_PRELOAD": PRELOAD}
        for _ in range(500):
            subprocess.run(command, env=env)
        self.assertLess(len(self.left()), 400)
        self.assertGreaterEqual(len(self.left()), 32)

    def test_damaged_ledgers(self):
        actor, _ = self.start(self.build(), "small", "arena", "worker", "wait", preloaded=True)
        actor.kill()
        actor.wait()
        [ledger] = self.left()
        chance = random.Random(int(self.env.get("NMT_TEST_SEED", 1)))
        with ledger.open("r+b", buffering=0) as file:
            pages = ledger.stat().st_blocks // 8 + 3  # all but three of the header's have storage
            for page in [*range(pages)] * 3:
                file.seek(page * 4096 + 16 + chance.randrange(1200 if page == 0 else 240))
                file.write(chance.randbytes(2))
                self.assertIn(self.nmt("report", ledger, "-d", status=None).returncode, (0, 1))
            file.seek(0)
            file.write(b"nmtledgr\x63\0\0\0")
            self.refused("version 99", "report", ledger)
            file.truncate(4)
            self.refused("damaged", "report", ledger)
        self.assertIn("Removed 1", self.nmt("clean").stdout)
