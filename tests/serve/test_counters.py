"""No counter falls, whatever becomes of the rows and the program behind it."""

from fixtures import needs
from support import MIB, SUBJECT, TRACKED, ServeTest


class Counters(ServeTest):
    def follow(self, server, *actions):
        """Returns the counters of bytes, by row, at each wait. None of any kind may have fallen."""
        process = self.watched(server, *actions)
        highest, steps = {}, []
        for step in range(actions.count("wait")):
            if step > 0:
                self.advance(process)
            series = self.fresh_series(server)
            steps.append({})
            for name, labels, value in series:
                key = (name, *labels.values())
                if name.endswith("_total"):
                    self.assertGreaterEqual(value, highest.get(key, 0), key)
                    highest[key] = value
                if name.endswith("allocated_bytes_total"):
                    steps[-1][labels.get("category", labels.get("thread"))] = value / MIB
        return steps

    def test_rows_that_share_a_label(self):
        """One of the two drops out of the top two, and the label stays."""
        steps = self.follow(self.serve("--top", "2"), "cache", "namesakes", "wait", "free", "wait")
        for step in steps:
            self.assertCountEqual(step.values(), [72, 64, 8])

    def test_a_transient_counts_for_its_parent_from_the_start(self):
        server = self.serve()
        steps = self.follow(server, "open", "wait", "close", "wait", "open", "wait")
        self.assertEqual(steps, [{None: 2, "db": 2}, {None: 2, "db": 2}, {None: 4, "db": 4}])
        self.assertEqual(server.values("nmt_category_live_bytes", by="category"),
                         {"db": 0, "db/query": MIB})

    def test_threads_take_new_names_and_end(self):
        steps = self.follow(self.serve("--view", "thread"),
                            "workers", "wait", "rename", "wait", "join", "wait")
        self.assertEqual([(step["worker"], step.get("idle")) for step in steps[:2]],
                         [(8, None), (8, 4)])

    def test_an_exec_counts_on(self):
        server = self.serve()
        steps = self.follow(server, "queue", "wait", "exec", "cache", "wait",
                            "exec", "queue", "wait")
        self.assertEqual(steps, [{None: 64, "queue": 64}, {None: 72, "cache": 8},
                                 {None: 136, "queue": 128}])
        self.assertEqual(server.kept(), 0)

    def test_a_child_counts_what_it_inherited_once(self):
        server = self.serve()
        parent, child = self.start(*TRACKED, SUBJECT, "cache", "idle", "wait", "queue", "wait")
        self.wait_until(lambda: child in server.running())

        def allocated():
            [value] = [value for name, labels, value in self.fresh_series(server)
                       if name == "nmt_allocated_bytes_total" and labels["pid"] == str(child)]
            return value / MIB
        self.assertEqual([allocated(), allocated()], [8, 8])
        self.advance(parent)
        self.assertEqual(allocated(), 72)

    @needs("prometheus")
    def test_prometheus_sees_no_reset(self):
        server = self.serve()
        process = self.watched(server, "queue", "open", "wait", "close", "wait", "exec", "open",
                               "wait")
        query = self.prometheus(server)
        for step, live_bytes in enumerate((65 * MIB, 64 * MIB, MIB)):
            if step > 0:
                self.advance(process)
            self.wait_until(lambda: [value for _, value in query("nmt_live_bytes")] == [live_bytes])
        for counter in ("nmt_allocated_bytes_total", "nmt_category_allocated_blocks_total"):
            self.assertEqual({value for _, value in query(f"resets({counter}[1h])")}, {0})
