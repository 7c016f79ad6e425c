"""The examples against the real libraries, and the settings of a linked program."""
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["NMT_BUILD_FOLDER"])
HERE = BUILD / "tests/api"
MIB = 1 << 20
EMULATOR = os.environ.get("EMULATOR")  # Wine
LINKED = [EMULATOR, BUILD / "bin/api-linked.exe"] if EMULATOR else [HERE / "api-linked"]


def run(*command, text=None, status=0, **variables):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("NMT_")}
    done = subprocess.run(command, input=text, capture_output=True, text=True,
                          env=clean | variables)
    assert done.returncode == status, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def example(name, **options):
    return run(HERE / f"examples/example-{name}", **options)


class Examples(unittest.TestCase):
    def assert_counts_agree(self, output):
        comparisons, differences = re.search(r"(\d+) comparisons, (\d+) diff", output).groups()
        self.assertGreater(int(comparisons), 50000)
        self.assertEqual(differences, "0")

    def test_first(self):
        self.assertEqual(example("first").stdout, "db: 4105 bytes in 2 blocks\n")

    def test_sqlite_agrees_throughout(self):
        sql = (ROOT / "bench/workloads/records.sql").read_text()
        self.assert_counts_agree(example("sqlite", text=sql).stdout)
        failed = example("sqlite", text=sql, status=1, NMT_LIMIT="sqlite=8M", NMT_LEVEL="detail")
        self.assertEqual(failed.stderr, "sqlite: out of memory\n")
        self.assert_counts_agree(failed.stdout)

    def test_sqlite_runs_untracked(self):
        example("sqlite", text="select upper(hex(randomblob(9999)))", NMT_LEVEL="off")

    def test_lua_agrees_throughout(self):
        output = example("lua").stdout
        self.assertTrue(output.startswith("false\tnot enough memory\n0 bytes left"), output)
        self.assert_counts_agree(output)

    def test_zlib(self):
        self.assertRegex(example("zlib").stdout,
                         r"peak of \d{6} bytes; 0 bytes left after [1-9] failures")

    def test_pmr(self):
        self.assertEqual(example("pmr").stdout,
                         "textures: over budget\nengine/meshes: 4000 bytes\nengine: 6000 bytes\n")

    def test_arena(self):
        self.assertEqual(example("arena").stdout,
                         "reserved 1073741824, committed 4194304, in arenas 4100000\n"
                         "reserved 0, committed 0, in arenas 0\n")


class Disabled(unittest.TestCase):
    def test_a_program_runs_without_the_library(self):
        self.assertEqual(run(HERE / "api-disabled").stdout,
                         "engine/meshes: 0 bytes\nengine: 0 bytes\n")

    def test_each_header_alone_needs_no_library(self):
        include = ROOT / "core/include"
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "program"
        for header in (include / "nmt").glob("*.h"):
            names = re.findall(r"^NMT_API .*?(nmt_\w+)\(", header.read_text(), re.MULTILINE)
            uses = "".join(f"sink = (void *){name};" for name in names)
            with self.subTest(header=header.name):
                subprocess.run(["cc", "-DNMT_DISABLE", f"-I{include}", "-xc", "-", "-o", program],
                               input=f"#include <nmt/{header.name}>\nvoid *volatile sink;"
                                     f"int main(void) {{ {uses} }}", text=True, check=True)


class Limits(unittest.TestCase):
    def limits(self, value):
        done = run(*LINKED, "limits", "", "db/cache", "net", NMT_LIMIT=value)
        return [int(line) for line in done.stdout.split()], done.stderr

    def test_limits_as_people_type_them(self):
        for value, expected in [
            ("", [-1, -1, -1]),
            ("db/cache=64M", [-1, 64 * MIB, -1]),
            (" db / cache = 64 mib ;\r\nnet=1.5K,\r\n", [-1, 64 * MIB, 1536]),
            ('"net=100, 2g"', [2048 * MIB, -1, 100]),
            ("'net'='1k'", [-1, -1, 1024]),
            ("net=1m,8m", [8 * MIB, -1, MIB]),
            ("Total=1M,net=0", [MIB, -1, 0]),
            ("*=5,net=1,net=2", [5, -1, 2]),
        ]:
            self.assertEqual(self.limits(value), (expected, ""), value)

    def test_a_bad_limit_gets_one_line_and_spoils_no_other(self):
        for item in ["db/cache", "db/cache=", "db/cache=1,5G", "db/cache=-1", "1,024M", "50%",
                     "db/cache:64M", "db/cache=1M net=2M", "x" * 300 + "=1", "x" * 5000]:
            limits, message = self.limits(item + ",net=7")
            self.assertEqual(limits, [-1, -1, 7], item)
            self.assertRegex(message, f'^nmt: NMT_LIMIT: "{item[:100]}.*; ignoring it\n$')


class GuardMode(unittest.TestCase):
    def test_guard_mode_names_the_allocating_function(self):
        message = run(HERE / "api-linked", "misuse", NMT_GUARD="1").stderr
        faults = re.findall(r"nmt: (.*) of the block of 5 bytes .*\nnmt: +(.*)\+(0x.*)", message)
        self.assertEqual([fault[0] for fault in faults], ["write past the end", "second free"])
        for _, module, offset in faults:
            self.assertIn("misuse_first_block", run("addr2line", "-fe", module, offset).stdout)

    def test_guard_mode_keeps_its_trailer_out_of_the_usable_size(self):
        done = run(HERE / "api-linked", "usable", NMT_GUARD="1")
        self.assertEqual((done.stdout, done.stderr), ("5 1\n", ""))
