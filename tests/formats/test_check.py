"""nmt check."""

from driver import NMT
from fixtures import FormatsTest


class Check(FormatsTest):
    def test_limits_are_exact(self):
        recording = self.recording("after")
        for status, limits in (
            (0, ["--peak", "71M", "--live", " 71 MiB ", "--committed", "32mb"]),
            (1, ["--peak", "74448895"]),
            (1, ["--live", "0"]),
            (1, ["--peak", "1g", "--committed", "31.5M"]),
            (0, ["--peak", "db = 60M", "--live", "net=8M"]),
            (1, ["--peak", "db/cache=59M", "--live", "net=8M"]),
        ):
            with self.subTest(limits):
                text = self.nmt("check", recording, *limits, status=status).stdout
                self.assertEqual("FAILED" in text, status == 1)

    def test_growth_names_the_stack_to_blame(self):
        compare = ["check", self.recording("after"), "--baseline", self.recording("before")]
        self.nmt(*compare, "--growth", "40M")
        self.nmt(*compare, "--growth", "130%")
        self.assertRegex(self.nmt(*compare, "--growth", "129 %", status=1).stdout,
                         r"\+40.0 MiB.* cache_fill")

    def test_a_shell_in_front_hides_nothing(self):
        self.call(NMT, "run", "-o", "all.nmt", "--", "sh", "-c", '"$SUBJECT"; true')
        self.assertIn("fragment_heap",
                      self.nmt("check", "all.nmt", "--peak", "32M", status=1).stdout)

    def test_mistakes_do_not_pass(self):
        check = ["check", self.recording("after")]
        self.refused("no limit", *check)
        self.refused("no category 'cache'", *check, "--peak", "cache=1G")
        self.refused("go together", *check, "--growth", "5%")
        for size in ("", "-1", "1e3", "12 parsecs", "1,5M", "99999999999T"):
            self.refused("must be a size", *check, "--peak", size)
