"""How the HTML report behaves. test_page_sums.py checks its figures on large profiles."""

import os
import re
import shlex
import subprocess

from driver import NMT
from page import Key, PageTest, settle

TWO_LEAKS = """#include <stdlib.h>
void *volatile kept;
void leak(void) {
    kept = malloc(3 << 20);
    kept = malloc(1 << 20);
}
int down(int depth) { return depth > 0 ? down(depth - 1) + 1 : (leak(), 0); }
int main(void) { down(60); }
"""

LOST_AND_HELD = """#include <stdlib.h>
void **volatile table;
void *make_text(void) { return calloc(1, 3000); }
void *make_entry(void) { void **entry = calloc(1, 100); *entry = make_text(); return entry; }
void lose(void) { table = make_entry(); table = NULL; }
void fill(void) { table = calloc(1, 8); *table = make_entry(); }
int main(void) { for (int i = 0; i < 50; i++) lose(); fill(); }
"""


class Page(PageTest):
    def open_server(self, *options, address=""):
        return self.open("report", self.recording("after"), *options, address=address)

    def open_leaks(self, source=TWO_LEAKS, *options):
        (self.folder / "leaky.c").write_text(source)
        program = self.build("-O0", source=str(self.folder / "leaky.c"))
        self.nmt("run", "-o", "r", *options, program)
        self.open("report", "r")

    def first_lines(self, section):
        return [row["name"].splitlines()[0] for row in self.rows(section)]

    def test_typing_searches_and_escape_forgets(self):
        self.open_server()
        whole = self.text("#sum")
        self.assertEqual(whole, "71.0 MiB, 100% of all, in 4 stacks")
        self.click(self.find("#search"))
        for search, found in (("ACCEPT", "8.0 MiB, 11% of all, in 1 stack"),
                              (" db/cache ", "60.0 MiB, 85% of all, in 1 stack"),
                              ("libz", "2.0 MiB, 3% of all, in 1 stack"),
                              ("(*", "0 B, in 0 stacks")):
            self.press(search)
            self.assertEqual((self.value("search"), self.text("#sum")), (search, found))
            self.press(Key.ESCAPE)
            self.assertEqual((self.value("search"), self.text("#sum")), ("", whole))

    def test_other_keys_are_left_to_the_browser(self):
        self.open_server()
        self.press("/", "serve")
        self.press("a", "c", holding=Key.CONTROL)
        self.press(Key.RIGHT)
        self.press("v", holding=Key.CONTROL)
        self.assertEqual(self.value("search"), "serveserve")
        self.press(Key.ESCAPE)
        stops = []
        for _ in range(6):
            self.press(Key.TAB)
            stops.append(self.focused())
        self.assertEqual(stops, ["metric", "chart", "graph", "boxes", "flame", "A"])
        self.press(Key.PAGE_DOWN)
        self.wait_until(lambda: self.script("return scrollY") > 0)

    def test_back_undoes_each_step(self):
        self.open_server()

        def seen():
            return (self.text("[aria-current=page]"), self.value("metric"), self.value("search"),
                    self.text("#sum"), self.text("#tables"))

        def zoom():
            self.point_at_box(0.3, 3)
            self.act(lambda chain: chain.click())

        history = []
        for step in (zoom, lambda: self.search("serve"),
                     lambda: self.choose("metric", "live-blocks"), lambda: self.click("Functions"),
                     lambda: self.click("inflate")):
            history.append(seen())
            step()
            self.assertNotIn(seen(), history)
        history.append(seen())
        self.browser.refresh()
        settle(self.browser)
        self.visit("about:blank")
        while history:
            self.back()
            self.assertEqual(seen(), history.pop())

    def test_back_returns_to_the_place(self):
        self.open("report", self.recording("500"), "--top", "40")
        self.click(self.find("#stacks tr:nth-child(30) summary"))
        self.script("scrollBy(0, 200)")
        place = self.script("return scrollY")
        self.click("Show in the graph")
        self.assertLess(self.script("return scrollY"), place / 2)
        self.back()
        self.assertEqual(self.script("return scrollY"), place)

    def test_any_address_shows_something(self):
        page = self.open_server()
        for address in ("view=x&metric=__proto__&graph=y&zoom=a.b&rows=-1&span=9-2&only=%",
                        "only=stack:1e9", "only=like:x&rows=1e99", "view=timeline&span=0-999",
                        "view=thread&sort=x&order=y", "view=category&search=zzz"):
            self.visit(f"{page.as_uri()}#{address}")
            self.assertNotEqual(self.text("#tables"), "", address)

    def test_the_graph_by_keyboard_and_pointer(self):
        self.open_server()
        self.tab_to("flame")
        self.press(Key.DOWN * 3, Key.RIGHT)
        self.assertEqual(self.pointed(), ("accept_client", "8.0 MiB, 11% of all"))
        self.press(Key.ENTER)
        self.assertEqual(self.first_lines("stacks"), ["accept_client app net"])
        self.press(Key.BACKSPACE)
        self.assertEqual((self.pointed()[0], len(self.rows("stacks"))), ("serve", 4))
        self.press(Key.ESCAPE)
        self.assertEqual((self.pointed()[0], self.focused()), ("all", "flame"))
        self.choose("graph", "bottom-up")
        self.point_at_box(0.5, 1)
        self.assertEqual(self.pointed(), ("cache_fill", "60.0 MiB, 85% of all"))
        self.point_at_box(0.9, 2)
        self.assertEqual(self.pointed(), ("serve", "8.0 MiB, 11% of all"))
        steps = self.script("return history.length")
        self.act(lambda chain: chain.double_click())
        self.assertRegex(self.text("#stacks h2"), "through serve$")
        self.assertLessEqual(self.script("return history.length"), steps + 1)

    def test_two_leaks_in_one_function_are_two_rows(self):
        self.open_leaks()
        self.search("leaky.c")
        self.assertEqual(self.first_lines("stacks"), ["leak leaky.c:4", "leak leaky.c:5"])
        self.choose("graph", "bottom-up")
        self.choose("boxes", "lines")
        self.point_at_box(0.9, 1)
        self.assertRegex(self.text("#pointed"), r"^1.0 MiB.*leaky.c:5 in actor\nleak$")

    def test_the_verdict_on_leaks(self):
        self.open_leaks(LOST_AND_HELD, "--leaks")
        text = self.nmt("report", "r", "-m", "lost").stdout
        [leak] = self.rows("leaks")
        self.assertRegex(text, f"{leak['Lost']} +100% +{leak['Blocks']} +make_entry")
        self.assertIn(f"= {leak['Directly']} directly", text)
        self.assertIn(f"+ {leak['Indirectly']} indirectly", text)
        self.assertEqual([row["Held"] for row in self.rows("holders")], ["2.9 KiB", "100 B", "8 B"])
        chain = ["held by make_entry < fill < main leaky.c:4", "held by fill < main leaky.c:6",
                 "held by variable table in actor"]
        self.assertEqual(self.text(".chain").splitlines(), chain)
        self.click("fill < main")
        self.assertEqual(self.first_lines("stacks"), ["make_entry leaky.c:4"])
        self.back()
        self.click(self.find("#holders summary"))
        self.click("Show in the graph")
        self.assertEqual((self.value("metric"), self.pointed()[1][:7]), ("live-bytes", "2.9 KiB"))

        self.open("report", "r", "--filter", "make_text")
        self.assertEqual((self.rows("leaks"), len(self.rows("holders"))), ([], 1))
        self.assertEqual(self.text(".chain").splitlines(), chain)

    def test_a_deep_zoom_keeps_its_callers_to_three_rows(self):
        self.open_leaks()
        self.tab_to("flame")
        self.press(Key.DOWN * 80)
        self.assertEqual(self.pointed()[0], "leak")
        self.assertGreater(self.find("#flame").get_property("scrollTop"), 0)
        self.press(Key.ENTER)
        self.point_at_box(0.5, 3)
        self.assertEqual(self.pointed()[0], "leak")

    def test_rows_lead_to_their_stacks(self):
        for view, name, found in (("function", "inflate", "2.0 MiB"),
                                  ("library", "app", "69.0 MiB"), ("category", "db", "60.0 MiB")):
            self.open_server("--view", view)
            self.click(name)
            self.assertEqual(self.text("#scope"), f"Only {view} {name}")
            self.assertRegex(self.text("#sum"), f"^{found}")
            self.assertEqual(self.focused(), "view-overview")
        self.click("Only")
        self.click(self.find("#stacks tr:nth-child(2) summary"))
        self.assertEqual(self.text("#stacks ol").split()[::2], ["accept_client", "serve", "main"])
        self.click("Show in the graph")
        self.assertEqual(self.pointed(), ("all that matches", "8.0 MiB, 11% of all"))

    def test_the_focus_stays_in_a_table_that_is_made_anew(self):
        self.open_server("--view", "function", "--top", "1")
        for link, then in ("Show more", "open_pool"), ("Allocated", "Allocated"):
            self.browser.find_element("link text", link).send_keys(Key.ENTER)
            settle(self.browser)
            self.assertEqual(self.browser.switch_to.active_element.text, then)

    def test_the_timeline_says_which_stack_made_a_jump(self):
        self.open_server()
        self.assertEqual(self.first_lines("growth"), ["cache_fill app db/cache"])
        self.point("#chart", 0.3, 30)
        self.assertRegex(self.text("#moment"), r"^At 1\d.0 s: .* \+1.0 MiB in cache_fill$")
        self.act(lambda chain: chain.click_and_hold().move_by_offset(800, 0).release())
        self.assertEqual(self.first_lines("changes"),
                         ["cache_fill app db/cache", "accept_client app net"])
        self.back()
        self.click("Timeline")
        self.assertEqual(self.text("#changes h2"), "From 39.0 s to 40.0 s: +10.0 MiB")
        self.assertEqual([(row["Change"], row["name"].split()[0]) for row in self.rows("changes")],
                         [("+8.0 MiB", "accept_client"), ("+1.0 MiB", "cache_fill")])
        self.tab_to("chart")
        self.press(Key.RIGHT)
        self.press(Key.RIGHT * 2, holding=Key.SHIFT)
        self.assertRegex(self.text("#changes h2"), "^From 40.0 s to 43.0 s")
        self.assertEqual([row["Change"] for row in self.rows("changes")], ["+3.0 MiB"])

    def test_a_diff_has_signs_present_figures_and_tags_of_the_metric(self):
        self.open("diff", self.recording("before"), self.recording("after"))
        self.assertIn("(now 71.0 MiB)", self.text("#totals"))
        self.assertEqual(self.pointed(), ("all", "+40.0 MiB (+41.0 MiB, -1.0 MiB)"))
        self.assertEqual([(row["Live"], row["Now"], row[""]) for row in self.rows("stacks")],
                         [("+40.0 MiB", "60.0 MiB", ""), ("+1.0 MiB", "1.0 MiB", "new"),
                          ("-1.0 MiB", "0 B", "gone")])
        self.choose("side", "shrank")
        self.assertEqual(self.pointed(), ("all that matches", "-1.0 MiB"))
        self.back()
        self.choose("order", "shrank")
        self.assertEqual(self.first_lines("stacks")[0], "warm_up app")
        self.search("warm")
        self.assertEqual(self.text("#sum"), "-1.0 MiB, now 0 B, in 1 stack")

        # What was freed is gone from the live bytes, but not from those ever allocated.
        self.call("cp", "after.nmt", "freed.nmt")
        self.sql("freed.nmt", "UPDATE site SET live_bytes = 0, total_bytes = 2 * total_bytes")
        self.open("diff", "after.nmt", "freed.nmt", "--view", "function", "-m", "live-bytes")
        self.assertEqual({row[""] for row in self.rows("owners")}, {"gone"})
        self.click("Allocated")
        self.assertEqual({row[""] for row in self.rows("owners")}, {""})

    def test_the_totals_and_metrics_are_those_of_the_snapshot(self):
        self.sql(self.recording("after"), "UPDATE snapshot SET allocator_reserved_bytes = 5 << 20")
        self.open("report", "after.nmt")
        head = self.nmt("report", "after.nmt").stdout.split("\n\n")[1]
        self.assertIn("malloc   5.0 MiB", head)
        self.assertEqual(self.text("#totals").split(), head.split())
        self.assertNotIn("Lost", self.text("#metric"))
        self.sql("after.nmt", "UPDATE snapshot SET has_lost = 1;"
                              "UPDATE site SET lost_bytes = live_bytes / 4")
        self.open("report", "after.nmt")
        self.choose("metric", "lost")
        self.assertEqual(self.rows("stacks")[0]["Lost"], "15.0 MiB")

    def test_a_summary_shows_its_categories(self):
        self.sql(self.recording("after"), "UPDATE category SET path = 'all' WHERE path = 'net'")
        self.open("report", "after.nmt", "--summary")
        self.assertEqual(self.text("#views").split(),
                         ["Overview", "Categories", "Timeline", "Threads"])
        self.assertEqual([(row["name"], row["Live"]) for row in self.rows("categories")],
                         [("db", "60.0 MiB"), ("db/cache", "60.0 MiB"), ("db/pages", "0 B"),
                          ("all", "8.0 MiB"), ("(no category)", "3.0 MiB")])
        self.point_at_box(0.5, 2)
        self.assertEqual(self.pointed(), ("cache", "60.0 MiB, 85% of all"))
        self.point_at_box(0.9, 1)
        self.assertEqual(self.pointed(), ("all", "8.0 MiB, 11% of all"))

    def test_every_view_copes_with_nothing(self):
        self.open_server("--filter", "no such frame")
        self.assertEqual((self.text("#pointed"), self.text("#no-stacks")), ("Nothing to show", ""))
        for view in self.text("#views").split():
            self.click(view)
            self.assertEqual(self.script("return document.querySelector('summary')"), None)

    def test_another_process_has_a_command_that_works(self):
        self.nmt("run", "-o", "it's here.nmt", "--", "sh", "-c", '"$0" large; :', self.build())
        _, pid = self.subject()
        for target, name in ((["it's here.nmt"], "actor large"),
                             (["it's here.nmt", "--tree"], "actor large"),
                             ([pid, "--tree"], "subject")):
            self.open("report", *target, address="view=process")
            self.click(self.find("#tables summary"))
            command = shlex.split(self.text("#tables code"))
            self.call(NMT, *command[1:])
            self.visit((self.folder / command[-1]).as_uri())
            self.assertIn(name, self.text("#command"))

    def test_under_a_server_processes_are_links(self):
        shell, _ = self.start("sh", "-c", '"$0"; :', os.environ["SUBJECT"], preloaded=True)
        server = subprocess.Popen([NMT, "serve", "--listen", "0"], env=self.env, text=True,
                                  stderr=subprocess.PIPE)
        self.addCleanup(server.__exit__, None, None, None)
        self.addCleanup(server.kill)
        url = next(filter(None, (re.search(r"http://127\.0\.0\.1:\d+", line)
                                 for line in server.stderr)))[0]
        self.visit(f"{url}/report?pid={shell.pid}")
        for link in "With its descendants", "Processes", "subject":
            self.click(link)
        self.assertRegex(self.text("#command"), r"^\S*subject$")
        self.back()
        self.assertEqual(len(self.rows("tables")), 2)
        self.click("All processes")
        self.assertEqual(self.browser.current_url, f"{url}/")

    def test_a_phone_shows_names_and_does_not_scroll_sideways(self):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": 390, "height": 800, "deviceScaleFactor": 2, "mobile": False})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.open_server()
        for view in self.text("#views").split():
            self.click(view)
            name = self.find("#tables td:last-child").rect
            self.assertGreater(name["width"], 300, view)
            self.assertLessEqual(self.script("return document.documentElement.scrollWidth"), 390)

    def test_hostile_names_stay_text(self):
        self.open("report", self.recording("hostile"), "--top", "99")
        for view in self.text("#views").split():
            self.click(view)
            for name in "<img src=x", "<!--<script>", "__proto__", "two\\x0alines", "café 日":
                self.assertIn(name, self.text("#tables"), view)
            self.assertEqual(self.script("return document.querySelectorAll('img, b').length"), 0)
        self.click("Functions")
        self.click("</script><b id=broken>")
        self.assertEqual(self.text("#scope"), "Only function </script><b id=broken>")

    def test_the_policy_lets_no_other_script_run(self):
        page = self.open_server()
        page.write_text(page.read_text() + "<script>document.body.id = 'ran'</script>")
        self.browser.refresh()
        self.assertEqual(self.script("return document.body.id"), "")
        self.assertIn("Content Security Policy", str(self.browser.get_log("browser")))

    def test_a_file_that_is_cut_short_says_so(self):
        page = self.open_server()
        page.write_text(page.read_text()[:-100])
        self.browser.refresh()
        settle(self.browser)
        self.assertIn("cut short", self.text("#status"))
