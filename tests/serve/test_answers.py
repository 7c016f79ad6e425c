"""What nmt serve answers, with a real Prometheus and pprof as its clients."""

import json
import os
import re
from pathlib import Path

from fixtures import needs
from support import MIB, ServeTest


class Answers(ServeTest):
    def setUp(self):
        super().setUp()
        self.process = self.subject("cache", "wait", "cache", "wait")
        self.pid = self.process.pid
        self.server = self.serve()
        self.wait_until(lambda: self.server.running() == {self.pid})

    @needs("prometheus")
    def test_prometheus_scrapes_it(self):
        query = self.prometheus(self.server)

        def stored():
            return {int(labels["pid"]): value for labels, value in query("nmt_live_bytes")}

        self.wait_until(lambda: stored() == {self.pid: 8 * MIB})
        self.advance(self.process)
        self.wait_until(lambda: stored() == {self.pid: 16 * MIB})

    @needs("go")
    def test_pprof_fetches_a_profile(self):
        self.env["PPROF_TMPDIR"] = str(self.folder)
        top = self.call("go", "tool", "pprof", "-unit=B", "-top",
                        f"http://127.0.0.1:{self.server.port}/debug/pprof/heap").stdout
        self.assertIn(f"of {8 * MIB}B total", top)
        self.assertIn("fill_cache", top)

    @needs("promtool")
    def test_processes_come_and_go(self):
        second = self.watched(self.server, "queue", "wait")
        self.call("promtool", "check", "metrics", input=self.server.get("/metrics")[1])
        targets = json.loads(self.server.get("/targets")[1])
        self.assertCountEqual([int(target["labels"]["pid"]) for target in targets],
                              [self.pid, second.pid])
        self.assertEqual(self.server.get("/debug/pprof/heap")[0], 400)
        self.kill(second)
        self.assertIn("fill_queue", self.server.profile(f"pid={second.pid}"))
        self.assertEqual(self.server.running(), {self.pid})

    def test_a_tree(self):
        parent = self.subject("cache", "fork", "wait")
        parent.stdout.readline()
        alone, tree = (self.server.profile(f"pid={parent.pid}&tree={n}") for n in (0, 1))
        self.assertEqual([("fill_cache" in each, "fill_queue" in each) for each in (alone, tree)],
                         [(True, False), (True, True)])
        self.assertEqual(self.server.get(f"/report?pid={parent.pid}&tree=1")[0], 200)

    def test_sizes_are_the_kernels(self):
        def agrees(series, file, label):
            text = Path(f"/proc/{self.pid}/{file}").read_text()
            truth = 1024 * int(re.search(rf"^{label}:\s+(\d+)", text, re.MULTILINE)[1])
            return abs(self.server.values(series).get(str(self.pid), 0) - truth) < truth / 20

        # As ps shows it: older kernels count it in batches, so it may lag behind smaps.
        self.wait_until(lambda: agrees("nmt_resident_bytes", "status", "VmRSS"))
        self.wait_until(lambda: agrees("nmt_proportional_bytes", "smaps_rollup", "Pss"))

    def test_the_cgroup_is_that_of_the_memory_controller(self):
        lines = Path(f"/proc/{self.pid}/cgroup").read_text().splitlines()
        paths = {name: line.split(":", 2)[2] for line in lines
                 for name in line.split(":")[1].split(",")}
        self.assertEqual(list(self.server.values("nmt_live_bytes", by="cgroup")),
                         [paths.get("memory", paths.get("", ""))])

    @needs("unshare", "promtool")
    def test_cgroups_of_either_version(self):
        """The kernel's file is covered, for the server alone, by that of another kind of host."""
        if os.geteuid() != 0:
            self.skipTest("needs root, to mount")
        listing = self.folder / "cgroup"
        listing.touch()
        cover = f'mount --bind {listing} /proc/{self.pid}/cgroup && exec "$@"'
        server = self.serve("--keep", "0", wrapper=["unshare", "--mount", "sh", "-c", cover, "-"])
        for text, label in (
            ("0::/system.slice/a:b.scope\n", "/system.slice/a:b.scope"),
            ("5:name=memory:/no\n4:cpu,memory:/docker/1\n1:pids:/no\n0::/no\n", "/docker/1"),
            ('1:name=systemd:/no\n0::/a"b\\c' + "d" * 300 + "\n", '/a\\"b\\\\c' + "d" * 300),
        ):
            listing.write_text(text)
            self.wait_until(lambda: list(server.values("nmt_live_bytes", by="cgroup")) == [label])
        self.call("promtool", "check", "metrics", input=server.get("/metrics")[1])

    def test_bad_requests(self):
        self.nmt("save", self.pid, "-o", "4999999")
        for path, status in (
            ("/report?pid=./4999999", 400), ("/report?pid=4999999", 404), ("/report?pid", 400),
            ("/report?pid=99999999999999999999", 400), (f"/report?pid={self.pid}&started=x", 400),
            (f"/report?pid={self.pid}&started=1", 404), ("/nothing", 404),
            (f"/report?pid={self.pid}&tree=maybe", 400), ("/report?pid=4999999&tree=1", 404),
        ):
            self.assertEqual(self.server.get(path)[0], status, path)
        self.assertEqual(self.server.get("/metrics", method="POST")[0], 405)
        self.assertEqual(self.server.get("/metrics", method="HEAD"), (200, ""))
        self.assertEqual(self.server.get("/metrics", Host="rebound.example")[0], 403)
        self.assertEqual(self.server.get("/metrics", Host="localhost:80")[0], 200)

    def test_bad_options(self):
        (self.folder / "file").touch()
        self.refused("in use", "serve", "--listen", self.server.port)
        self.refused("port", "serve", "--listen", "127.0.0.1:99999")
        self.refused("must be a size", "serve", "--keep", "much")
        self.refused("not a folder", "serve", "--keep-dir", "file")
        self.refused("No such file", "serve", "--keep-dir", "no/where")
        self.refused("thread view", "serve", "--view", "thread", "--metric", "live-bytes")
