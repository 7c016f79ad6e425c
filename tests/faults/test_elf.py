"""Libraries whose headers are not where they usually are get counted and named like any other."""

import re
import struct

from support import KEPT, FaultTest


class ElfTest(FaultTest):
    def plugin(self, *flags):
        return self.compile("plugin.c", "plugin.so", "-shared", "-fPIC", *flags)

    def build_headerless(self, start):
        """A linker script leaves the ELF header out of the loaded segments."""
        self.need("ld.bfd")
        script = re.split("^=+$", self.call("ld.bfd", "-shared", "--verbose").stdout, flags=re.M)[1]
        script, count = re.subn(r"\. = .*SIZEOF_HEADERS;", f". = {start};", script)
        self.assertEqual(count, 1)
        (self.folder / "plugin.ld").write_text(script)
        self.plugin("-fuse-ld=bfd", "-Wl,-T,plugin.ld")

    def build_patched(self):
        """As auditwheel leaves a library of a Python wheel."""
        self.need("patchelf")
        plugin = self.plugin()
        for edit in (["--set-soname", "plugin-0123abcd.so"], ["--add-needed", "libm.so.6"],
                     ["--set-rpath", "$ORIGIN/" + "long/" * 200]):
            self.call("patchelf", *edit, plugin)

    def build_with_headers_at_the_end(self):
        """Only some versions of patchelf move the program headers, so this does it for certain."""
        plugin = self.plugin()
        image = bytearray(plugin.read_bytes())
        offset, entry_bytes, count = struct.unpack_from("Q14xHH", image, 32)
        table = slice(offset, offset + entry_bytes * count)
        image += bytes(-len(image) % (1 << 20))  # beyond all that is mapped
        struct.pack_into("Q", image, 32, len(image))
        image += image[table]
        image[table] = bytes(entry_bytes * count)
        plugin.write_bytes(image)

    def assert_named(self, target):
        self.assertEqual(self.under("plugin_entry", target), KEPT)
        self.assertEqual(self.under("call_plugin", target), KEPT, "the walk stops in the library")

    def check_run(self):
        command = [self.program("loader"), "load", "call"]
        self.untracked(*command)
        self.nmt("run", "-q", "-o", "r.nmt", *command)
        self.assert_named("r.nmt")

    def check_attach(self):
        for steps in "load wait call wait", "wait load call wait":
            with self.subTest(steps):
                command = [self.program("loader"), *steps.split()]
                self.untracked(*command)
                process, pid = self.start(*command)
                self.attach(pid)
                self.advance(process)
                self.assert_named(pid)
                self.finish(process)

    def test_headerless(self):
        for start in "0x1000", "0":
            with self.subTest(start=start):
                self.build_headerless(start)
                self.check_run()

    def test_headerless_attached(self):
        for start in "0x1000", "0":
            with self.subTest(start=start):
                self.build_headerless(start)
                self.check_attach()

    def test_patchelf(self):
        self.build_patched()
        self.check_run()

    def test_patchelf_attached(self):
        self.build_patched()
        self.check_attach()

    def test_headers_at_the_end(self):
        self.build_with_headers_at_the_end()
        self.check_run()

    def test_headers_at_the_end_attached(self):
        self.build_with_headers_at_the_end()
        self.check_attach()
