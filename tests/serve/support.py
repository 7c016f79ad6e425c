"""A server on loopback, and processes for it to watch. Every test ends by stopping its servers,
which must then exit with 0: under a sanitizer, that says that it found nothing."""

import gzip
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from driver import NMT, CliTest

MIB = 1 << 20
SUBJECT = os.environ["SUBJECT"]
TRACKED = ["env", "NMT_PUBLISH=1", "NMT_LEVEL=detail"]
SERIES = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Server:
    def __init__(self, test, command, announcement="http://"):
        self.log = test.folder / f"server-{len(test.servers)}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([str(word) for word in command], cwd=test.folder,
                                            env=test.env, stderr=log)
        test.servers.append(self)
        test.addCleanup(self.process.wait)
        test.addCleanup(self.process.kill)
        address = re.compile(announcement + r"127\.0\.0\.1:(\d+)")
        test.wait_until(lambda: address.search(self.notes()) or self.process.poll() is not None)
        test.assertRegex(self.notes(), address)
        self.port = int(address.search(self.notes())[1])

    def notes(self):
        return self.log.read_text(errors="replace")

    def ask(self, path, method="GET", **headers):
        """Returns the connection, from which the answer is yet to be read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, headers=headers)
        return connection

    def get(self, path, **options):
        return answer_of(self.ask(path, **options))

    def profile(self, query):
        """The text in a pprof profile, or "" if there is none."""
        status, body = self.get(f"/debug/pprof/heap?{query}")
        return body if status == 200 else ""

    def series(self):
        status, body = self.get("/metrics")
        assert status == 200, body
        return [(name, dict(LABEL.findall(labels)), float(value))
                for name, labels, value in SERIES.findall(body)]

    def values(self, name, by="pid"):
        return {labels.get(by): value for each, labels, value in self.series() if each == name}

    def running(self):
        return set(map(int, self.values("nmt_live_bytes")))

    def kept(self, place="disk"):
        return self.values("nmt_kept_processes", by="place")[place]

    def descriptors(self):
        paths = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                paths.append(os.readlink(link))
            except FileNotFoundError:
                pass
        return paths

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)


def answer_of(connection):
    try:
        response = connection.getresponse()
        body = response.read()
        if body.startswith(b"\x1f\x8b"):
            body = gzip.decompress(body)
        return response.status, body.decode(errors="replace")
    finally:
        connection.close()


class ServeTest(CliTest):
    def setUp(self):
        super().setUp()
        self.servers = []
        self.state = self.folder / "state/nmt"

    def tearDown(self):
        for server in self.servers:
            self.assertEqual(server.stop(), 0, server.notes())

    def serve(self, *options, wrapper=()):
        return Server(self, [*wrapper, NMT, "serve", "--listen", "0", *options])

    def subject(self, *actions, program=SUBJECT):
        """Returns the process once it waits."""
        return self.start(*TRACKED, program, *actions)[0]

    def watched(self, server, *actions, **options):
        process = self.subject(*actions, **options)
        self.wait_until(lambda: process.pid in server.running())
        return process

    def fresh_series(self, server):
        """A scrape whose figures were all read after this call."""
        began, series = time.monotonic(), []

        def is_fresh():
            asked = time.monotonic()
            series[:] = server.series()
            [age] = [value for name, _, value in series if name == "nmt_age_seconds"]
            return asked - age > began + 0.001 and "nmt_live_bytes" in {row[0] for row in series}
        self.wait_until(is_fresh)
        return series

    def kill(self, process):
        process.send_signal(signal.SIGKILL)
        process.wait()

    def split_subject(self, folder):
        """A copy with no symbols at all, and its debug file beside it."""
        folder.mkdir(exist_ok=True)
        program = folder / "subject"
        shutil.copy(SUBJECT, program)
        self.call("objcopy", "--only-keep-debug", program, f"{program}.debug")
        self.call("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
        return program

    def summary(self, target):
        return json.loads(self.nmt("report", target, "--summary", "--format", "json").stdout)

    def recordings(self):
        return sorted(self.state.glob("*.kept.nmt"))

    def prometheus(self, server):
        """Starts one that scrapes the server, and returns a function that queries it."""
        scrape = {"job_name": "nmt", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
        config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [scrape]}
        (self.folder / "config.yml").write_text(json.dumps(config))
        command = ["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data",
                   "--web.listen-address=127.0.0.1:0"]
        prometheus = Server(self, command, 'msg="Listening on" address=')

        def query(expression):
            status, body = prometheus.get(f"/api/v1/query?query={expression}")
            rows = json.loads(body)["data"]["result"] if status == 200 else []
            return [(row["metric"], float(row["value"][1])) for row in rows]
        return query
