"""nmt top, and colour, in a real terminal."""

import re
import shlex

from driver import NMT
from fixtures import FormatsTest, needs


@needs("tmux")
class Terminal(FormatsTest):
    def tmux(self, *arguments):
        return self.call("tmux", "-S", "tmux.socket", "-f", "/dev/null", *arguments).stdout

    def open(self, *arguments):
        self.env.pop("NO_COLOR", None)
        command = shlex.join([NMT, *map(str, arguments)]) + '; echo "status $?"; read line'
        self.tmux("new-session", "-d", "-x", 100, "-y", 60, "sh", "-c", command)
        self.addCleanup(self.tmux, "kill-server")

    def press(self, keys, expected):
        self.tmux("send-keys", *keys.split(), "")
        self.wait_until(lambda: re.search(expected, self.tmux("capture-pane", "-p"), re.DOTALL))

    def test_it_refreshes(self):
        process, pid = self.subject()
        self.open("top", pid, "--interval", "50ms")
        self.press("", r"fragment_heap")
        self.advance(process)
        self.press("", r"8\.0 MiB +1 [^\n]*leak_on_request")
        self.press("d", r"Changes from.*Heap +0 B live")
        self.advance(process)
        self.press("", r"\+8\.0 MiB +\+1 [^\n]*leak_on_request")
        process.kill()
        self.press("", r"ended")
        self.press("q", r"status 0")

    def test_it_shows_a_tree_until_that_ends(self):
        forker = self.build(source="forker.c", name="forker")
        process, pid = self.start(forker, *"a 1048576 [ b 1048576 ] [ b 1048576 ]".split(),
                                  preloaded=True)
        self.open("top", "--tree", pid, "--interval", "50ms")
        self.press("", r"sum of 3 processes.*2\.0 MiB +2 [^\n]*take_b")
        process.stdin.close()
        self.press("", r"exited.*take_")
        self.press("q", r"status 0")

    def test_it_sorts_filters_and_opens(self):
        self.open("top", self.recording("after"))
        self.press("", r"cache_fill.*accept_client.*open_pool")
        self.press("Down Enter", r"Opened +accept_client.*accept_client.*serve.*main")
        self.press("Left S", r"open_pool.*cache_fill.*sort: committed")
        self.press("v / libz Enter", r"Library\n[^\n]*libz.so.1\n\n")
        self.press("/ Enter v Enter", r"Opened +db/pages.*open_pool")

    def test_reports_have_colour_only_there(self):
        self.open("report", self.recording("after"))
        self.press("", r"status 0")
        self.assertIn("\033[1m", self.tmux("capture-pane", "-p", "-e"))
        self.assertNotIn("\033", self.report("after", "text"))
        self.refused("needs a terminal", "top", "after.nmt")
