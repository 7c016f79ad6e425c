"""Processes that see none of nmt's files or folders."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import isolation
from driver import NMT, PRELOAD, children_of
from support import KEPT, MIB, SHM, FaultTest

ISOLATED = ["bwrap", "--unshare-all", "--die-with-parent"]
# bubblewrap's own process 1 may outlive it for a moment, and so leave a ledger.
SHORT_LIVED = [*ISOLATED, "--as-pid-1", "--ro-bind", "/", "/"]
PROFILE = Path("/usr/share/containers/seccomp.json")  # Podman's, which follows Docker's


def last_descendant(pid):
    return next((last_descendant(child) for child in children_of(pid)), pid)


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


class ContainerTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.need("bwrap")
        if self.call(*ISOLATED, "--ro-bind", "/", "/", "true", status=None).returncode != 0:
            self.skipTest("needs namespaces")
        self.root = self.folder / "root"
        self.root.mkdir()
        self.install(self.program("life"), "/life")
        # Before glibc 2.34 the shim needs libraries that a program may not.
        listing = self.call("./life", env={"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": PRELOAD})
        loader = re.findall(r"interpreter: (\S+)]", self.call("readelf", "-l", "life").stdout)
        for library in {*loader, *re.findall(r"(/\S+) \(0x", listing.stdout)} - {PRELOAD}:
            self.install(library, library)

    def install(self, file, path):
        """Copies it into the container's image."""
        (self.root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, self.root / path[1:])

    def kept(self, *target):
        """A dead container's files are in its image."""
        return self.under("keep", *target, "--sysroot", self.root)


class AttachTest(ContainerTest):
    def contain(self, *steps, options=()):
        """The root is read-only, and has no /proc, /tmp or /dev. Returns the PID that we see."""
        self.process, _ = self.start(*ISOLATED, "--as-pid-1", "--ro-bind", self.root, "/",
                                     *options, "/life", "wait", *steps)
        return last_descendant(self.process.pid)

    def check_attaches(self, pid):
        """The process has the steps "keep wait" before it."""
        before = descriptors(pid)
        self.attach(pid)
        self.assertEqual(descriptors(pid), before)
        self.advance(self.process)
        self.assertEqual(self.under("keep", pid), KEPT)

    def test_bare_root(self):
        pid = self.contain("keep", "wait")
        self.check_attaches(pid)
        self.assertEqual(self.summary(pid)["process"]["executable"], "/life")
        self.assertNotIn("memfd", self.nmt("rss", pid).stdout)  # the shim's copy is nmt's own
        self.kill(pid)
        self.assertEqual(self.kept(pid), KEPT)

    def test_detach_and_attach_again(self):
        pid = self.contain(*3 * ["keep", "wait"])
        self.check_attaches(pid)
        self.nmt("detach", pid)
        self.advance(self.process)
        self.assertEqual(self.under("keep", pid), KEPT)
        self.check_attaches(pid)
        self.assertEqual(len(self.left()), 1)

    def test_nmt_is_killed_at_any_moment(self):
        self.attach(self.contain())  # or skips
        caught = 0
        for delay_us in range(0, 4000, 250):
            pid = self.contain("wait", "keep", "wait")
            maps = Path(f"/proc/{pid}/maps")
            before = descriptors(pid), maps.read_text()
            with subprocess.Popen([NMT, "attach", str(pid)], env=self.env,
                                  stderr=subprocess.DEVNULL) as nmt:
                while nmt.poll() is None and maps.read_text() == before[1]:
                    pass
                time.sleep(delay_us / 1e6)
                nmt.kill()
            caught += nmt.returncode == -signal.SIGKILL
            self.advance(self.process)
            self.assertEqual(descriptors(pid), before[0])
            self.attach(pid, status=None)  # the first may have got far enough
            self.advance(self.process)
            self.assertEqual(self.under("keep", pid), KEPT)
            self.finish(self.process)
        self.assertGreater(caught, 0)

    def test_nothing_is_left_inside(self):
        self.private_shm(64 << 20)
        for name in "proc", "dev/shm", "tmp":
            (self.root / name).mkdir(parents=True, exist_ok=True)
        before = sorted(self.root.rglob("*"))
        pid = self.contain("keep", "wait", "child", "keep", "wait",
                           options=["--bind", self.root, "/", "--proc", "/proc"])
        self.check_attaches(pid)
        self.advance(self.process)
        child = last_descendant(pid)
        self.assertEqual(self.under("keep", child), 2 * KEPT)
        self.assertEqual(sorted(self.root.rglob("*")), before)

    def test_attached_containers_take_a_quarter(self):
        self.private_shm(16 * MIB)
        self.check_ten_take_at_most(4 * MIB)

    def test_attached_containers_leave_half_of_what_is_free(self):
        self.private_shm(64 * MIB)
        (SHM / "the-hosts").write_bytes(bytes(56 * MIB))
        self.check_ten_take_at_most(4 * MIB)

    def check_ten_take_at_most(self, most_bytes):
        before = shutil.disk_usage(SHM).used
        self.install(self.program("server"), "/server")
        containers = []
        for _ in range(10):
            process, _ = self.start(*ISOLATED, "--as-pid-1", "--ro-bind", self.root, "/", "/server",
                                    "wait", "churn=20000", "keep", "wait")
            containers.append((process, last_descendant(process.pid)))
            self.attach(containers[-1][1])
        for process, _ in containers:
            self.advance(process)
        self.assertIn(shutil.disk_usage(SHM).used - before, range(MIB, most_bytes + 1))
        for _, pid in containers:
            self.assertEqual(self.under("keep", pid), KEPT)
            self.kill(pid)
        for _, pid in containers:
            self.assertGreaterEqual(self.summary(pid)["totals"]["live_bytes"], KEPT)
        self.nmt("clean")
        self.assertEqual(shutil.disk_usage(SHM).used, before)

    def test_exec_ends_tracking_and_another_attachment_resumes_it(self):
        pid = self.contain("keep", "wait", "exec-life", "wait", "keep", "wait")
        self.check_attaches(pid)
        self.advance(self.process)
        self.assertNotIn("libnmt", Path(f"/proc/{pid}/maps").read_text())
        self.check_attaches(pid)

    def test_another_file_at_the_path_of_the_shim(self):
        self.install(Path("/bin/true"), str(self.prefix / "lib/libnmt-preload.so"))
        self.check_attaches(self.contain("keep", "wait"))

    def test_the_shim_on_a_noexec_mount(self):
        script = 'mount --bind "$0" "$0" && mount -o remount,bind,noexec "$0" && exec "$@"'
        self.process, pid = self.start("unshare", "-rm", "sh", "-c", script, self.prefix / "lib",
                                       "./life", "wait", "keep", "wait")
        self.check_attaches(pid)

    def test_an_ordinary_user_and_its_container(self):
        self.need_root()
        self.open_to_all()
        user = isolation.as_user(isolation.NOBODY)
        self.process, _ = self.start(*user, *ISOLATED, "--ro-bind", self.root, "/", "/life",
                                     "wait", "keep", "wait")
        pid = last_descendant(self.process.pid)
        if self.call(*user, self.prefix / "bin/nmt", "attach", pid, status=None).returncode != 0:
            self.attach(pid)  # skips, unless it is only that user who may not trace
            self.fail("root can attach, and the owner cannot")
        self.advance(self.process)
        self.kill(pid)
        report = self.call(*user, self.prefix / "bin/nmt", "report", pid, "--sysroot", self.root)
        self.assertRegex(report.stdout, r"(?s)68\.4 KiB .* keep ")

    def test_another_libc_at_the_path_of_its_own(self):
        self.need_root()
        [libc] = self.root.rglob("libc.so.6")
        shutil.copy(shutil.which("ldconfig", path="/sbin"), libc)
        self.process, pid = self.start("./life", "chroot", "wait", "keep", "wait")
        self.check_attaches(pid)


class RunTest(ContainerTest):
    def record(self, *command, status=0):
        self.untracked(*command, status=None)
        result = self.nmt("run", "-o", "r.nmt", "--", *command, status=status)
        self.assertNotIn("Not tracked", result.stderr)
        return result

    def lives(self):
        """What each process of the recording that ran `life` has kept, with no note of a gap."""
        whole = self.summary("r.nmt")
        names = [process["id"] for process in (whole["process"], *whole["other_processes"])
                 if re.match(r"\S*life", process["command"])]
        for name in names:
            report = self.nmt("report", "r.nmt", "--process", name).stdout
            self.assertNotRegex(report, r"ledger\b")
        return sorted(self.kept("r.nmt", "--process", name) for name in names)

    def check_follows(self, *sandbox):
        """Each of these ends within milliseconds."""
        self.record(*sandbox, "sh", "-c", "./life keep; ./life keep child keep; true")
        self.assertEqual(self.lives(), [KEPT, KEPT, 2 * KEPT])
        self.assertEqual(list(self.ledgers.glob("run-*")), [])

    def hiding(self, *options):
        """The system's mount is setuid, and so goes untracked for any user but root."""
        shutil.copyfile(shutil.which("mount"), self.folder / "mount").chmod(0o755)
        return ["unshare", "-rm", *options, "sh", "-c", './mount -t tmpfs none "$0" && exec "$@"',
                self.ledgers]

    def test_unshare(self):
        self.ledgers.mkdir()
        self.check_follows(*self.hiding())

    def test_unshare_with_its_own_network_and_pids(self):
        self.ledgers.mkdir()
        self.check_follows(*self.hiding("-npf", "--mount-proc"))

    def test_bubblewrap_with_its_own_dev_shm(self):
        self.private_shm(64 << 20)
        self.check_follows(*SHORT_LIVED, "--dev", "/dev", "--proc", "/proc")

    def test_bubblewrap_with_a_read_only_folder(self):
        self.check_follows(*SHORT_LIVED)

    def test_clone(self):
        self.ledgers.mkdir()
        self.record(*self.hiding(), "./life", "keep", "clone-isolated", "keep")
        self.assertEqual(self.lives(), [KEPT, KEPT])

    def test_chroot_without_proc(self):
        self.install(self.shim(), str(self.shim()))
        before = sorted(self.root.rglob("*"))
        self.record("unshare", "-r", f"--root={self.root}", "/life", "keep", "child", "keep")
        self.assertEqual(self.lives(), [KEPT, 2 * KEPT])
        self.assertEqual(sorted(self.root.rglob("*")), before)

    def test_sandboxed_processes_take_a_quarter(self):
        self.private_shm(16 * MIB)
        script = 'for i in $(seq 12); do "$0" churn=20000 keep wait <&3 & done 3<&0; wait'
        run, _ = self.start(NMT, "run", "-o", "r.nmt", *ISOLATED, "--ro-bind", "/", "/", "--dev",
                            "/dev", "bash", "-c", script, self.program("server"))
        for _ in range(11):
            self.next_pid(run)
        self.assertIn(shutil.disk_usage(SHM).used, range(MIB, 4 * MIB + 1))
        self.finish(run)

    def test_a_small_folder_serves_any_number_in_turn(self):
        self.private_shm(16 * MIB)
        self.record(*ISOLATED, "--ro-bind", "/", "/", "--dev", "/dev", self.program("server"),
                    "in-turn=300")
        self.assertEqual(self.under("keep", "r.nmt", "--tree", "--metric", "total-bytes"),
                         300 * KEPT)

    def test_a_kill_loses_nothing(self):
        self.record(*ISOLATED, "--ro-bind", "/", "/", "./life", "keep", "die",
                    status=128 + signal.SIGKILL)
        self.assertEqual(self.lives(), [KEPT])
        # The sandbox's process 1 may be killed too, as its parent ends.
        listed = json.loads(self.nmt("ps", "--format", "json").stdout)["processes"]
        [dead] = [each for each in listed if "bwrap" not in str(each)]
        self.assertEqual(self.under("keep", dead["pid"]), KEPT)

    def test_a_sandbox_outlives_the_run(self):
        script = '(read -r _ && exec ./life keep wait) <&3 3<&- & echo 0'
        self.ledgers.mkdir()
        run, _ = self.start(NMT, "run", "-o", "r.nmt", *self.hiding("-n"), "sh", "-c",
                            f"exec 3<&0; {script}")
        self.assertEqual(run.wait(60), 0)
        run.stdin.write(b"\n")
        self.assertEqual(self.under("keep", self.next_pid(run)), KEPT)


class RuntimeTest(ContainerTest):
    """runc, with a memory limit and the usual seccomp filter."""

    LIMIT = 48 << 20

    def setUp(self):
        super().setUp()
        self.need_root()
        self.need("runc")
        if not PROFILE.exists():
            self.skipTest(f"needs {PROFILE}")
        self.runc = ["runc", "--root", self.folder / "runc"]

    def configure(self, *command):
        self.call("runc", "spec")
        config = json.loads((self.folder / "config.json").read_text())
        profile = json.loads(PROFILE.read_text())
        config["root"]["path"] = "root"
        config["process"].update(args=command, terminal=False, user={"uid": 1234, "gid": 1234})
        config["linux"]["resources"] = {"memory": {"limit": self.LIMIT, "swap": self.LIMIT}}
        config["linux"]["seccomp"] = {
            "defaultAction": profile["defaultAction"],
            "syscalls": [{key: rule[key] for key in ("names", "action", "args")}
                         for rule in profile["syscalls"] if not rule["includes"]]
            + [{"names": ["arch_prctl"], "action": "SCMP_ACT_ALLOW"}]}
        (self.folder / "config.json").write_text(json.dumps(config))

    def run_container(self, *command):
        self.configure(*command)
        self.addCleanup(self.call, *self.runc, "delete", "-f", self.folder.name, status=None)
        trial = self.call(*self.runc, "run", self.folder.name, status=None)
        if "runc run failed" in trial.stderr:
            self.skipTest(trial.stderr.strip())
        self.process, _ = self.start(*self.runc, "run", self.folder.name)
        return json.loads(self.call(*self.runc, "state", self.folder.name).stdout)["pid"]

    def test_the_recipe_for_an_oom_kill(self):
        pid = self.run_container("/life", "wait", "keep", "exhaust")
        self.assertIn("Seccomp:\t2", Path(f"/proc/{pid}/status").read_text())
        kept = self.folder / "kept"
        server = subprocess.Popen([NMT, "serve", "--listen", "0", "--keep-dir", kept], env=self.env,
                                  stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        self.attach(pid)
        self.wait_until(lambda: "mnt:[" in self.call("ls", "-l", f"/proc/{server.pid}/fd",
                                                     status=None).stdout)
        self.process.stdin.close()
        self.assertEqual(self.process.wait(60), 128 + signal.SIGKILL)
        self.wait_until(lambda: list(kept.glob("*.kept.nmt")))
        [ledger] = self.left()
        self.assertEqual(self.kept(ledger), KEPT)  # as without a server
        shutil.rmtree(self.root)
        self.wait_until(lambda: self.under("keep", pid) == KEPT)
        self.assertGreater(self.under("exhaust", pid), 0.8 * self.LIMIT)
