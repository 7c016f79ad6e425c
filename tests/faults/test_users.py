"""One user can neither fake, silence nor read the figures of another."""

import os
import shutil
import stat

from isolation import as_user
from support import KEPT, MIB, SHM, FaultTest

OWNER, OTHER, THIRD = 65533, 65534, 65532


def folder_of(uid):
    return SHM / f"nmt-{uid}"


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def make_others_folder(path, mode):
    path.mkdir(exist_ok=True)
    path.chmod(mode)
    os.chown(path, OTHER, OTHER)


class UsersTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.life = self.program("life")

    def start_as(self, uid, step):
        return self.track(self.life, step, "wait", wrapper=as_user(uid))[1]

    def share_the_machine(self):
        self.need_root()
        self.open_to_all()
        self.private_shm(1024 * MIB)

    def copy_under_owners_name(self):
        """The other user copies a ledger of their own. Returns the owner's PID and ledger."""
        self.share_the_machine()
        pid, other = self.start_as(OWNER, "keep"), self.start_as(OTHER, "grow")
        [real], [fake] = folder_of(OWNER).glob(f"{pid}-*"), folder_of(OTHER).glob(f"{other}-*")
        for folder in folder_of(OTHER), folder_of(THIRD):
            make_others_folder(folder, 0o700)
            self.call(*as_user(OTHER), "cp", "--sparse=always", fake, folder / real.name)
        return pid, real

    def assert_owners_figures(self, pid):
        self.assertEqual((self.under("keep", pid), self.under("grow", pid)), (KEPT, 0))

    def test_anothers_copy_is_not_believed(self):
        self.assert_owners_figures(self.copy_under_owners_name()[0])

    def test_anothers_copy_is_not_believed_when_it_is_the_only_one(self):
        pid, real = self.copy_under_owners_name()
        real.unlink()
        self.assert_owners_figures(pid)

    def check_folder_made_first(self, mode):
        self.share_the_machine()
        make_others_folder(folder_of(OWNER), mode)
        pid = self.start_as(OWNER, "keep")
        # The folder's owner may remove whatever is in it.
        shutil.rmtree(folder_of(OWNER))
        make_others_folder(folder_of(OWNER), mode)
        self.assert_owners_figures(pid)
        own_report = self.call(*as_user(OWNER), self.prefix / "bin/nmt", "report", pid, "-f",
                               "folded")
        self.assertRegex(own_report.stdout, rf";keep\b.* {KEPT}\n")
        return pid

    def test_folder_made_first_and_closed(self):
        self.check_folder_made_first(0o700)

    def test_folder_made_first_and_open(self):
        self.check_folder_made_first(0o777)

    def test_folder_made_first_and_process_killed(self):
        pid = self.check_folder_made_first(0o700)
        self.kill(pid)
        self.assert_owners_figures(pid)

    def assert_private(self, *arguments):
        """Even with no umask, the command writes only files that are the user's alone."""
        self.addCleanup(os.umask, os.umask(0))
        self.env["XDG_CACHE_HOME"] = os.devnull
        before = files_in(self.folder)
        self.nmt(*arguments)
        modes = {oct(stat.S_IMODE(path.stat().st_mode)) for path in files_in(self.folder) - before}
        self.assertEqual(modes, {oct(0o600)})

    def test_saved_recordings_are_private(self):
        _, pid = self.track(self.life, "keep", "wait")
        self.assert_private("save", pid, "-o", "r.nmt")

    def test_recordings_of_runs_are_private(self):
        self.untracked(self.life, "keep")
        self.assert_private("run", "-o", "r.nmt", self.life, "keep")

    def test_baselines_are_private(self):
        self.assert_private("baseline", self.track(self.life, "keep", "wait")[1])
