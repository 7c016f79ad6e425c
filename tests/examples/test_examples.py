"""The examples that use threads give the same exact figures, linked and under `nmt run`."""
import re
import tempfile
import unittest

from test_programs import BUILD, HERE, example, run

NMT = BUILD / "bin/nmt"


class Linked(unittest.TestCase):
    def output(self, name):
        return example(name).stdout

    def test_a_scope_follows_its_task_and_stays_off_the_workers(self):
        *tasks, all_tasks, workers = self.output("coroutines").splitlines()
        self.assertEqual(len(tasks), 4)
        for n, line in enumerate(tasks, 1):
            figures, threads = line.split("; threads ")
            self.assertEqual(figures, f"task {n}: {6000 * n} bytes allocated, peak {5000 * n}, "
                                      f"live {3000 * n}")
            self.assertEqual(len(set(threads.split())), 3, line)
        self.assertEqual(all_tasks, "tasks: 60000 bytes allocated, live 0")
        self.assertEqual(workers, "workers: 120 bytes allocated, live 0")

    def test_a_runaway_query_fails_alone_and_caches_go_first(self):
        output = self.output("tenants")
        queries = re.findall(r"(.*): (.*) \(peak (\d+) KiB, 0 bytes left\)", output)
        self.assertEqual([query[:2] for query in queries], [
            ("large/runaway", "refused by the 8 MiB of large/runaway"),
            ("large/count", "20000"),
            ("medium/notes", "20000"),
            ("small/notes", "refused by the 3 MiB of small"),
            ("large/notes", "20000"),
            ("large/sum", "200010000"),
        ], output)
        peak_kib = {name: int(peak) for name, _, peak in queries}
        self.assertIn(peak_kib["large/runaway"], range(4096, 8193))
        self.assertIn(peak_kib["small/notes"], range(3000, 3073))
        self.assertEqual(peak_kib["medium/notes"], peak_kib["large/notes"])

        cached = {name: int(count) for name, count in re.findall(r"(\w+): (\d+) of 40", output)}
        # No more is evicted than the query needs. Its peak is rounded down, by less than 1 KiB.
        room_kib = 6144 - peak_kib["medium/notes"]
        self.assertIn(cached.pop("medium"), {room_kib // 64, (room_kib - 1) // 64} & {*range(40)})
        self.assertEqual(cached, {"large": 40, "small": 0})


class Preloaded(Linked):
    def output(self, name):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        recording = f"{folder}/run.nmt"
        done = run(NMT, "run", "-o", recording, "--", HERE / f"examples/example-{name}",
                   NMT_DIR=folder)
        self.assertNotRegex(run(NMT, "report", recording).stdout, "bad argument|matched no")
        return done.stdout
