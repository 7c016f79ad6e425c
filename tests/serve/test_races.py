"""Requests against each other, and against the ends of processes. A report is held up for as long
as a test likes by a debuginfod server on loopback that does not answer."""

import random
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fixtures import needs
from support import MIB, ServeTest, answer_of

WORKERS, MOST_WAITING = 2, 32


class Races(ServeTest):
    def stall(self, *options):
        """Returns a server whose first report waits until release() is called."""
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(self.listener.close)
        self.listener.settimeout(60)
        self.env.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{self.listener.getsockname()[1]}",
                        DEBUGINFOD_TIMEOUT="600", no_proxy="127.0.0.1")
        self.program = self.folder / "subject"
        self.call("objcopy", "--strip-debug", self.env["SUBJECT"], self.program)
        return self.serve(*options)

    def await_stalled_report(self):
        self.stalled = self.listener.accept()[0]
        self.addCleanup(self.stalled.close)

    def release(self):
        self.listener.close()
        self.stalled.close()

    def test_scrapes_pass_reports_that_are_stuck(self):
        server = self.stall("--keep", "0")
        process = self.watched(server, "cache", "wait", "cache", "wait", program=self.program)
        reports = [server.ask(f"/debug/pprof/heap?pid={process.pid}")]
        self.await_stalled_report()
        reports += [server.ask(f"/debug/pprof/heap?pid={process.pid}") for _ in range(50)]

        def answered():
            return select.select([report.sock for report in reports], [], [], 0)[0]

        least_refused = len(reports) - WORKERS - MOST_WAITING
        self.wait_until(lambda: len(answered()) >= least_refused)
        self.advance(process)
        self.wait_until(lambda: server.values("nmt_live_bytes") == {str(process.pid): 16 * MIB})
        self.assertEqual((server.get("/")[0], server.get("/targets")[0]), (200, 200))
        self.assertNotIn(reports[0].sock, answered())
        self.release()
        answers = [answer_of(report) for report in reports]
        made = [body for status, body in answers if status == 200]
        self.assertIn(len(made), (MOST_WAITING + 1, MOST_WAITING + WORKERS))
        self.assertTrue(all("fill_cache" in body for body in made))
        self.assertEqual({body for status, body in answers if status != 200},
                         {"too many requests are waiting; try again later\n"})

    def test_a_process_dies_under_its_report(self):
        server = self.stall()
        process = self.watched(server, "cache", "wait", "queue", "wait", program=self.program)
        report = server.ask(f"/debug/pprof/heap?pid={process.pid}")
        self.await_stalled_report()
        self.advance(process)
        self.program.unlink()
        self.kill(process)
        self.wait_until(lambda: not server.running())
        self.release()
        self.assertIn("fill_queue", answer_of(report)[1])

    def test_a_program_is_cut_short_while_it_is_mapped(self):
        server = self.stall()
        process = self.watched(server, "cache", "wait", program=self.program)
        self.kill(process)
        self.await_stalled_report()
        self.assertIn(str(self.program), Path(f"/proc/{server.process.pid}/maps").read_text())
        whole = self.program.read_bytes()
        self.program.write_bytes(b"")
        self.release()
        self.wait_until(lambda: server.kept() == 1)
        self.assertEqual(self.summary(process.pid)["totals"]["live_bytes"], 8 * MIB)
        self.program.write_bytes(whole)
        process = self.watched(server, "cache", "wait", program=self.program)
        self.assertIn("fill_cache", server.profile(f"pid={process.pid}"))

    def test_deaths_outrun_the_recorder(self):
        server = self.stall("--keep", "512K")
        self.kill(self.watched(server, "cache", "wait", program=self.program))
        self.await_stalled_report()
        processes = [self.subject("queue" if i == 15 else "cache", "wait") for i in range(30)]
        self.wait_until(lambda: len(server.running()) == 30)
        for process in processes:
            self.kill(process)
        self.wait_until(lambda: not server.running())
        self.nmt("clean")
        self.release()
        self.wait_until(lambda: not any(".ledger" in path for path in server.descriptors()))
        self.assertIn(server.values("nmt_dropped_processes_total")[None], range(10, 30))
        self.assertIn("fill_queue", server.profile(f"pid={processes[15].pid}"))

    def test_clients_that_are_slow_or_silent(self):
        server = self.serve()
        process = self.watched(server, "cache", "wait")
        for number in range(150):
            client = socket.create_connection(("127.0.0.1", server.port))
            self.addCleanup(client.close)
            client.sendall([b"", b"GET /metr", b"GET / HTTP/1.1\r\n\r\n"][number % 3])
        server.ask(f"/report?pid={process.pid}").close()
        self.wait_until(lambda: server.get("/metrics")[0] == 200)
        self.assertIn("fill_cache", server.profile(f"pid={process.pid}"))

    def test_it_stops_while_a_report_is_stuck(self):
        server = self.stall("--keep", "0")
        process = self.watched(server, "cache", "wait", program=self.program)
        report = server.ask(f"/report?pid={process.pid}")
        self.addCleanup(report.close)
        self.await_stalled_report()
        self.assertEqual(server.stop(), 0)

    @needs("objcopy")
    def test_threads_share_the_names_that_one_has_found(self):
        """After the debug file has changed, the recorder still has what a reporter read there."""
        self.env["XDG_CACHE_HOME"] = "/dev/null"
        program = self.split_subject(self.folder / "app")
        server = self.serve()
        process = self.watched(server, "cache", "wait", program=program)
        self.assertIn("subject.c", server.profile(f"pid={process.pid}"))
        debug = program.with_suffix(".debug")
        debug.write_bytes(debug.read_bytes().replace(b"subject.c\0", b"changed.c\0"))
        self.assertIn("changed.c", self.nmt("report", process.pid).stdout)
        self.kill(process)
        self.wait_until(lambda: server.kept() == 1)
        self.assertIn("subject.c", self.nmt("report", *self.recordings()).stdout)

    def test_processes_come_and_go_under_all_kinds_of_request(self):
        server = self.serve("--view", "function", "--keep", "512K")
        pids, is_over, overlaps = [], threading.Event(), []

        def ask_until_over(seed):
            choice = random.Random(seed).choice
            while not is_over.is_set():
                count = len(pids)
                path = choice(["/", "/metrics", "/targets",
                               f"/debug/pprof/heap?pid={choice(pids[-2:] or [1])}"])
                status, body = server.get(path)
                if status == 200 and "pprof" in path:
                    self.assertIn("fill_cache", body)
                    overlaps.append(len(pids) != count)
                else:
                    self.assertIn(status, (200, 404), body)

        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(ask_until_over, seed) for seed in range(4)]

            def has_raced_enough():
                process = self.watched(server, "cache", "wait")
                pids.append(process.pid)
                self.kill(process)
                return sum(overlaps) >= 5 and len(pids) >= 15 or any(c.done() for c in clients)
            try:
                self.wait_until(has_raced_enough)
            finally:
                is_over.set()
            for client in clients:
                client.result()
        self.wait_until(lambda: not any(".ledger" in path for path in server.descriptors()))
