"""nmt serve on loopback, with a real Prometheus and pprof as its clients."""

import http.client
import json
import re
import subprocess

from driver import NMT
from fixtures import MIB, FormatsTest, needs, profile_in


def get(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()


class Serve(FormatsTest):
    def start_server(self, command, announcement):
        """Returns the process, and the port that it announces."""
        server = subprocess.Popen(command, cwd=self.folder, env=self.env, text=True,
                                  stderr=subprocess.PIPE)
        self.addCleanup(server.__exit__, None, None, None)
        self.addCleanup(server.kill)
        for line in server.stderr:
            if found := re.search(announcement + r"127\.0\.0\.1:(\d+)", line):
                return server, int(found[1])
        self.fail(f"{command[0]} did not start")

    def setUp(self):
        super().setUp()
        self.process, self.pid = self.subject()
        self.server, self.port = self.start_server([NMT, "serve", "--listen", "0"], "http://")

    def live_bytes(self):
        report = self.nmt("report", self.pid, "--summary", "--format", "json").stdout
        return json.loads(report)["totals"]["live_bytes"]

    @needs("prometheus")
    def test_prometheus_scrapes_it(self):
        scrape = {"job_name": "nmt", "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}
        config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [scrape]}
        (self.folder / "config.yml").write_text(json.dumps(config))
        command = ["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data",
                   "--web.listen-address=127.0.0.1:0"]
        port = self.start_server(command, 'msg="Listening on" address=')[1]

        def stored():
            status, body = get(port, "/api/v1/query?query=nmt_live_bytes")
            rows = json.loads(body)["data"]["result"] if status == 200 else []
            return {int(row["metric"]["pid"]): int(row["value"][1]) for row in rows}

        first = self.live_bytes()
        self.wait_until(lambda: stored() == {self.pid: first})
        self.advance(self.process)
        self.wait_until(lambda: stored() == {self.pid: first + 8 * MIB})

    @needs("go")
    def test_pprof_fetches_a_profile(self):
        top = self.pprof("-top", f"http://127.0.0.1:{self.port}/debug/pprof/heap")
        self.assertIn(f"of {self.live_bytes()}B total", top)
        self.assertIn("fragment_heap", top)

    @needs("promtool")
    def test_processes_come_and_go(self):
        second, pid = self.subject()
        metrics = get(self.port, "/metrics")[1]
        self.call("promtool", "check", "metrics", input=metrics)
        self.assertEqual(metrics.count("\nnmt_live_bytes{"), 2)
        targets = json.loads(get(self.port, "/targets")[1])
        self.assertCountEqual([int(target["labels"]["pid"]) for target in targets], [self.pid, pid])
        self.assertEqual(get(self.port, "/debug/pprof/heap")[0], 400)
        second.kill()
        second.wait()
        self.assertEqual(get(self.port, "/metrics")[1].count("\nnmt_live_bytes{"), 1)
        self.assertIn(b"fragment_heap", profile_in(get(self.port, f"/report?pid={pid}")[1]))

    def test_bad_requests(self):
        recording = self.recording("after")
        (self.folder / "4999999").hardlink_to(self.folder / recording)
        self.assertEqual(get(self.port, f"/report?pid={recording}")[0], 400)
        self.assertEqual(get(self.port, "/report?pid=4999999")[0], 404)
        self.assertEqual(get(self.port, "/nothing")[0], 404)
        self.assertEqual(get(self.port, "/metrics", method="POST")[0], 405)
        self.assertEqual(get(self.port, "/metrics", Host="rebound.example")[0], 403)
        self.assertEqual(get(self.port, "/metrics", Host="localhost:80")[0], 200)

    def test_start_and_stop(self):
        self.refused("in use", "serve", "--listen", self.port)
        self.refused("port", "serve", "--listen", "127.0.0.1:99999")
        self.server.terminate()
        self.assertEqual(self.server.wait(60), 0)
