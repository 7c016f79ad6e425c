"""nmt_track_process() adds the whole process to what a linked program already tracks."""

import os

from scratch import run
from tracked import BUILD, HERE, Case, stacks, total_under


class Linked(Case):
    def command(self, name, *options):
        program = self.compile(name, "linked.c", f"-I{HERE}/../../core/include", *options,
                               BUILD / "lib/libnmt.so", f"-Wl,-rpath,{BUILD}/lib")
        return program, self.library("plugin.so", "plugin.c", "-Wl,-z,lazy")

    def check(self, target):
        rows = stacks(target)
        for function, live in [("site_tracked", 1000), ("site_constructor", 11),
                               ("site_plugin", 230), ("site_churn", 0)]:
            self.assertEqual(total_under(function, rows), live, function)
        self.assertGreater(total_under("site_churn", stacks(target, "total-blocks")), 90)

    def test_by_itself(self):
        settings = {"NMT_LEVEL": "detail", "NMT_PUBLISH": "1", "NMT_KEEP": "1"}
        for build in [("pie",), ("no-pie", "-no-pie", "-fno-pie"), ("no-plt", "-fno-plt")]:
            with self.subTest(build[0]):
                self.check(run(*self.command(*build), env={**os.environ, **settings}).strip())

    def test_under_nmt_run(self):
        self.check(self.record(*self.command("pie")))
