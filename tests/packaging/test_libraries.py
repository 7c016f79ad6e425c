"""The built libraries and the headers, as a linker and a compiler see them."""

import re

from scratch import run
from support import CONSUMER, LIBRARIES, PROJECT, FolderTest


def dynamic_symbols(library, which="--defined-only"):
    """Maps each name, of any visibility, to its version."""
    names = run("nm", "--dynamic", which, "-j", LIBRARIES / library).split()
    return {name: version.lstrip("@") for name, _, version in (n.partition("@") for n in names)
            if not name.startswith("NMT_")}


def exported(library):
    return set(dynamic_symbols(library))


def declared():
    headers = "".join(path.read_text() for path in (PROJECT / "core/include").rglob("*.h"))
    return set(re.findall(r"^NMT_API[^;(]*?(\w+)\(", headers, re.MULTILINE))


class Libraries(FolderTest):
    def test_exactly_the_api_and_one_private_entry_are_exported(self):
        tracker = exported("libnmt.so")
        self.assertIn("nmt_malloc", tracker)
        self.assertEqual(tracker | exported("libnmt-report.so"), declared() | {"nmt_private"})

    def test_each_export_has_a_version(self):
        symbols = dynamic_symbols("libnmt.so") | dynamic_symbols("libnmt-report.so")
        self.assertRegex(symbols.pop("nmt_private"), r"^NMT_PRIVATE_")
        for name, version in symbols.items():
            self.assertRegex(version, r"^NMT_\d", name)

    def test_the_shim_interposes_all_of_libnmt(self):
        shim = dynamic_symbols("libnmt-preload.so")
        self.assertLessEqual(dynamic_symbols("libnmt.so").items(), shim.items())
        self.assertEqual(shim["malloc"], "")

    def test_a_program_that_was_linked_without_versions_runs(self):
        names = self.folder / "names.c"
        names.write_text("".join(f"void {name}(void) {{}}" for name in declared()))
        unversioned = self.compile("old.so", "-shared", "-Wl,-soname,libnmt.so.0", names)
        program = self.compile("old", CONSUMER / "main.c", unversioned, f"-Wl,-rpath,{LIBRARIES}")
        self.assertEqual(dynamic_symbols(program, "--undefined-only")["nmt_malloc"], "")
        self.assertEqual(run(program), "1000\n")
        self.assertEqual(run(program, variables=self.preloaded), "1234\n")

    def test_the_archive_has_the_api_and_no_other_name_but_its_shared_variables(self):
        names = run("nm", "-g", "--defined-only", "-j", LIBRARIES / "libnmt.a").split()
        self.assertEqual({name for name in names if not re.match(r"nmt_shared_|.*\.o:", name)},
                         exported("libnmt.so"))

    def test_the_tracker_calls_nothing_new_that_a_sanitizer_could_replace(self):
        """Before adding a name, make sure that ThreadSanitizer sees no memory of nmt's in it."""
        harmless = r"""nmt_\w+ | _\w+ | environ | (m|c|re)alloc | free | posix_memalign
            | malloc_usable_size | getauxval | getpagesize | gnu_get_libc_version
            | dl_iterate_phdr | sigaction | pthread_(self|key_create|setspecific)"""
        imports = run("nm", "-u", "-j", LIBRARIES.parent / "generated/tracker.o").split()
        self.assertIn("nmt_libc_strlen", imports)
        self.assertEqual([name for name in imports if not re.fullmatch(harmless, name, re.X)], [])

    def test_what_lives_in_other_processes_needs_only_the_c_run_time(self):
        for library in "libnmt.so", "libnmt-preload.so":
            needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", LIBRARIES / library))
            self.assertIn("libc.so.6", needed)
            for name in needed:
                self.assertRegex(name, r"^(libc|libgcc_s|ld-linux.*)\.so")

    def test_the_soname_carries_the_major_version(self):
        self.assertRegex(run("readelf", "-d", LIBRARIES / "libnmt.so"), r"SONAME.*libnmt\.so\.\d+]")

    def test_each_header_stands_alone_in_strict_c_and_cxx(self):
        include = PROJECT / "core/include"
        for header in (include / "nmt").glob("*.h"):
            for language in ["-xc", "-std=c11"], ["-xc++", "-std=c++17", "-Wold-style-cast"]:
                for mode in "-UNMT_DISABLE", "-DNMT_DISABLE":
                    with self.subTest(header=header.name, language=language[0], mode=mode):
                        run("cc", *language, mode, "-fsyntax-only", "-pedantic", "-Wall", "-Wextra",
                            "-Wconversion", "-Werror", f"-I{include}", "-",
                            input=f"#include <nmt/{header.name}>\nint not_empty;\n")
