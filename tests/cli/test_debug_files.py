"""Names that come later than the recording, or from files that their paths no longer lead to."""
import os
import re
import shutil
import socket
import subprocess
import urllib.request

from driver import NMT, CliTest

SMALL = 10_000_000


class LaterTest(CliTest):
    def setUp(self):
        super().setUp()
        actor = self.build("-Wl,--build-id")
        self.symbols = self.folder / "symbols"
        (self.symbols / "deep").mkdir(parents=True)
        self.debug_file = self.symbols / "deep/actor.debug"
        shutil.copy(actor, self.folder / "whole")
        self.call("objcopy", "--only-keep-debug", actor, self.debug_file)
        self.call("strip", actor)
        self.nmt("run", "-o", "r", actor, "small")
        actor.unlink()
        self.assertEqual(self.under("take_small", "r"), 0)

    def notes(self, *arguments):
        return " ".join(self.nmt("report", "r", "-d", *arguments).stdout.split())

    def test_a_folder_names_a_recording_and_save_keeps_the_names(self):
        self.debug_file.rename(self.debug_file.with_name("any name"))
        self.assertEqual(self.under("take_small", "r", "--debug-dir", "symbols"), SMALL)
        self.assertIn("actor.c:", self.notes("--debug-dir", "symbols"))
        self.nmt("save", "r", "--debug-dir", "symbols", "-o", "named")
        shutil.rmtree(self.symbols)
        self.assertEqual(self.under("take_small", "named"), SMALL)

    def test_an_absolute_link_leads_from_the_sysroot(self):
        link = self.folder / "root" / self.folder.relative_to("/") / "actor"
        link.parent.mkdir(parents=True)
        link.symlink_to("/real")
        shutil.copy(self.folder / "whole", self.folder / "root/real")
        self.assertEqual(self.under("take_small", "r", "--sysroot", "root"), SMALL)

    def test_a_wrong_or_damaged_file_is_passed_over(self):
        whole = self.debug_file.read_bytes()
        self.build("-Wl,--build-id", "-Dtake_small=impostor", name=self.debug_file)
        for _ in "wrong", "damaged":
            notes = self.notes("--debug-dir", "symbols")
            self.assertRegex(notes, r"actor\.debug is (not of the same|damaged).* passed over")
            self.assertNotIn("impostor", notes)
            self.debug_file.write_bytes(whole[: len(whole) // 2])

    def test_a_folder_that_is_none_is_refused(self):
        self.refused("absent", "report", "r", "--debug-dir", "absent")
        self.refused("not a folder", "report", "r", "--sysroot", "whole")

    def listen(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        self.env["DEBUGINFOD_URLS"] = "http://127.0.0.1:%d" % listener.getsockname()[1]
        self.env["DEBUGINFOD_CACHE_PATH"] = str(self.folder / "downloads")
        self.env["no_proxy"] = "127.0.0.1"
        return listener

    def test_debuginfod(self):
        with self.listen() as listener:
            port = listener.getsockname()[1]
        server = subprocess.Popen(
            ["debuginfod", "-p", str(port), "-d", ":memory:", "-F", self.symbols],
            env={**self.env, "DEBUGINFOD_URLS": ""},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        )
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        build_id = re.search(r"Build ID: (\w+)", self.call("readelf", "-n", "whole").stdout)[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def has_scanned():
            try:
                direct.open(f"{self.env['DEBUGINFOD_URLS']}/buildid/{build_id}/debuginfo").close()
            except OSError:
                return False
            return True

        self.wait_until(has_scanned)
        self.assertEqual(self.under("take_small", "r"), SMALL)

    def test_a_silent_server_is_asked_once(self):
        listener = self.listen()
        self.assertEqual(self.notes().count("No debug files came from DEBUGINFOD_URLS"), 1)
        listener.setblocking(False)
        listener.accept()[0].close()
        self.assertRaises(BlockingIOError, listener.accept)


class MissedNamesTest(CliTest):
    def test_symbols_that_are_compressed_into_the_binary(self):
        actor = self.build("-g0")
        self.call("objcopy", "--only-keep-debug", actor, "mini")
        self.call("xz", "mini")
        self.call("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", actor)
        self.nmt("run", "-o", "r", actor, "small")
        self.assertEqual(self.under("take_small", "r"), SMALL)

    def test_a_rust_symbol_without_debug_information(self):
        self.nmt("run", "-o", "r", self.build("-g0", "-Dtake_small=_RNvCs1234_4leak4fill"), "small")
        self.assertEqual(self.under("leak::fill", "r"), SMALL)

    def test_folded_functions_are_both_named(self):
        flags = "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"
        program = self.build(*flags, source="twins.c")
        self.nmt("run", "-o", "r", program)
        self.assertEqual(self.under("load_orders or load_users", "r"), 5000)

    def test_a_program_that_the_loader_was_asked_to_run(self):
        actor = self.build()
        loader = re.search(r"interpreter: (.*)\]", self.call("readelf", "-l", actor).stdout)[1]
        self.nmt("run", "-o", "r", loader, "./actor", "small")
        self.assertEqual(self.under("take_small", "r"), SMALL)

    def test_a_relative_path_and_then_another_directory(self):
        self.build("-shared", "-fPIC", name="actor.so")
        self.nmt("run", "-o", "r", self.build(source="plugin_host.c"), "relative", "small")
        self.assertEqual(self.under("take_small", "r"), SMALL)

    def record(self, *command, meanwhile=lambda: None):
        """Lets the program end once `nmt run` has a descriptor of the actor's file."""
        run, pid = self.start(NMT, "run", "-o", "r", *command, "small", "wait")
        self.assertEqual(self.under("take_small", pid), SMALL)

        def is_held():
            names = self.call("ls", "-l", f"/proc/{run.pid}/fd", status=None).stdout
            return re.search(r"/actor|memfd:(plugin|nmt-binary)", names)

        self.wait_until(is_held)
        meanwhile()
        run.stdin.close()
        self.assertEqual(run.wait(), 0)
        self.assertEqual(self.under("take_small", "--tree", "r"), SMALL)

    def test_a_program_that_is_replaced_while_it_runs(self):
        self.record(self.build(), meanwhile=lambda: self.build("-Dtake_small=impostor"))

    def test_a_library_that_is_replaced_under_a_preloaded_process(self):
        self.build("-shared", "-fPIC", name="actor.so")
        host = self.build(source="plugin_host.c", name="host")
        _, pid = self.start(host, "relative", "small", "wait", preloaded=True)
        self.build("-shared", "-fPIC", "-Dtake_small=impostor", name="actor.so")
        self.need_mapped_files()
        self.assertEqual(self.under("take_small", pid), SMALL)

    def test_a_program_whose_file_system_is_unmounted_after_it(self):
        if self.call("unshare", "-rm", "true", status=None).returncode != 0:
            self.skipTest("namespaces are not permitted")
        self.build("-Wl,--build-id=none")
        script = 'mkdir in && mount -t tmpfs x in && mv actor in && in/actor "$@" && umount in'
        self.record("unshare", "-rm", "sh", "-c", script, "sh")

    def load_plugin(self, way):
        self.build("-shared", "-fPIC", name="actor.so")
        self.record(self.build(source="plugin_host.c", name="host"), way)

    def test_a_library_in_a_memfd(self):
        self.load_plugin("memfd")

    def need_mapped_files(self):
        mapping = os.listdir("/proc/self/map_files")[0]
        if not os.path.exists(f"/proc/self/map_files/{mapping}"):
            self.skipTest("needs CAP_CHECKPOINT_RESTORE")

    def test_a_deleted_library(self):
        self.need_mapped_files()
        self.load_plugin("deleted")
