"""However many copies of the tracker a process holds, it has one set of books."""

import itertools
import shutil

from scratch import run
from support import ARCHIVE, HERE, SHARED, FolderTest

PLUGIN, HOST = HERE / "programs/plugin.c", HERE / "programs/plugin_host.c"


class Plugins(FolderTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = cls.compile("host", HOST)
        cls.archive = cls.plugin("archive.so", *ARCHIVE)
        cls.shared = cls.plugin("shared.so", *SHARED)

    @classmethod
    def plugin(cls, name, *arguments):
        return cls.compile(name, "-shared", "-fPIC", PLUGIN, *arguments)

    def copies(self, plugin, count):
        return [shutil.copy(plugin, f"{plugin}.{number}") for number in range(count)]

    def check(self, host, *steps, variables=None, first=1):
        """Each call sees the blocks of all before it. Returns how many stay at each close."""
        lines = run("timeout", 60, host, *steps, variables=variables).splitlines()
        calls = len(steps) - steps.count("close")
        self.assertEqual([int(line) for line in lines if line.isdigit()],
                         list(range(first, first + calls)))
        return [int(line.split()[0]) for line in lines if not line.isdigit()]

    def test_only_the_first_of_300_stays_loaded(self):
        plugins = self.copies(self.archive, 300)
        self.assertEqual(self.check(self.host, *plugins, "close", *plugins[100:150], "close"),
                         [1, 0])

    def test_the_books_outlive_the_first_plugin(self):
        one, other = self.copies(self.archive, 2)
        self.check(self.host, one, "close", other, "close", one, "close")

    def test_in_every_order_and_mode(self):
        plugins = *self.copies(self.archive, 2), self.shared
        for mode in "", "global:", "lazy:", "deep:":
            for order in itertools.permutations(plugins):
                for variables in {}, self.preloaded:
                    with self.subTest(mode=mode, order=order, variables=variables):
                        self.check(self.host, *(f"{mode}{path}" for path in order), "close",
                                   variables=variables)

    def test_with_an_executable_that_links_nmt(self):
        hosts = ARCHIVE, [*ARCHIVE, "-rdynamic", "-no-pie"], SHARED, [
            *ARCHIVE, "-Wl,--no-as-needed", self.shared, *SHARED]
        for flags in hosts:
            host = self.compile("linked", HOST, PLUGIN, *flags)
            for order in itertools.permutations(["self", self.archive, self.shared]):
                for variables in {}, self.preloaded:
                    with self.subTest(flags=flags, order=order, variables=variables):
                        self.check(host, *order, "close", "self", variables=variables)

    def test_plugins_with_a_version_script_by_each_linker(self):
        script = self.folder / "take.map"
        script.write_text("PLUGIN_1 { global: take; local: *; };")
        for linker in "bfd", "gold", "lld":
            with self.subTest(linker):
                self.need(f"ld.{linker}")
                plugin = self.plugin("closed.so", *ARCHIVE, f"-fuse-ld={linker}", "-s",
                                     f"-Wl,--version-script={script},--gc-sections")
                self.assertEqual(self.check(self.host, *self.copies(plugin, 150), "close"), [1])
                self.check(self.host, plugin, self.archive, self.shared, "close")

    def test_plugins_that_hide_even_the_shared_variables(self):
        plugin = self.plugin("hidden.so", *ARCHIVE, "-Wl,--exclude-libs=ALL")
        self.assertEqual(self.check(self.host, *self.copies(plugin, 10), "close"), [1])
        self.check(self.host, plugin, self.archive, self.shared, "close")

    def test_a_call_before_the_constructor(self):
        early = self.plugin("early.so", "-DTAKES_EARLY", *ARCHIVE)
        self.check(self.host, early, "close", self.archive, first=2)
        self.assertEqual(run(self.host, self.shared, early), "1\n3\n")

    def test_static_executables(self):
        for flag in "-static", "-static-pie":
            with self.subTest(flag):
                main = "unsigned take(void); int main(void) { take(); return take() != 2; }"
                (self.folder / "main.c").write_text(main)
                run(self.compile("static", flag, self.folder / "main.c", PLUGIN, *ARCHIVE))
