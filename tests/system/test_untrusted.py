"""Paths that a recording, a binary or another user chose: what is opened, shown and written."""

import ctypes
import functools
import os

import naming
import perfdata
import recording
import support
from naming import AT_PROBE, objcopy, place, work
from support import USER_ID, sonde

IN_OPEN = 0x20
SECRET = "a line that must stay here"


class Openings:
    """Tells whether a FIFO has been opened, even for a moment and without blocking."""

    def __init__(self, test, path):
        os.mkfifo(path)
        libc = ctypes.CDLL(None)
        self.fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        test.addCleanup(os.close, self.fd)
        if libc.inotify_add_watch(self.fd, bytes(path), IN_OPEN) < 0:
            test.skipTest("inotify is not available")
        os.close(os.open(path, os.O_PATH))
        if self.seen():
            test.skipTest("this kernel reports O_PATH as an opening")

    def seen(self):
        try:
            return bool(os.read(self.fd, 4096))
        except BlockingIOError:
            return False


def recording_of(binary):
    return perfdata.file([perfdata.mmap(binary, 0x1000, 0x1000), perfdata.sample(1)])


class Reading(support.TestCase):
    def test_a_fifo_as_a_binary_is_never_opened(self):
        openings = Openings(self, self.scratch / "fifo")
        (self.scratch / "link").symlink_to("fifo")
        (self.scratch / "perf.data").write_bytes(recording_of(self.scratch / "link"))
        self.assertEqual(len(support.samples(self.scratch / "perf.data")), 1)
        self.assertFalse(openings.seen())

    def test_a_member_of_a_folder_must_be_a_real_file(self):
        openings = Openings(self, self.scratch / "fifo")
        for target in self.scratch / "fifo", "/dev/null", "/proc/self/status":
            with self.subTest(target=target):
                folder = support.new_folder()
                (folder / "data").write_bytes(recording_of("/nonexistent"))
                (folder / "data.0").symlink_to(target)
                refusal = sonde("script", "-i", folder, status=1).stderr
                self.assertIn("its file data.0: it is not a regular file", refusal)
        self.assertFalse(openings.seen())

    def test_messages_hold_no_escapes(self):
        binary = self.scratch / "\x1b[2J\nsonde: forged"
        binary.write_bytes(b"\x7fELF")
        (self.scratch / "perf.data").write_bytes(recording_of(binary))
        said = sonde("script", "-i", self.scratch / "perf.data").stderr
        self.assertIn("\\x1b[2J", said)
        self.assertNotIn("\x1b", said)
        self.assertNotIn("\nsonde: forged", said)


class SharedFolders(support.TestCase):
    def setUp(self):
        super().setUp()
        recording.require_root("make another user's files")
        self.input = support.new_folder() / "perf.data"
        self.input.write_bytes(recording_of("/nonexistent"))
        self.name = self.scratch / "out"

    def give_away(self):
        os.chown(self.name, USER_ID, -1, follow_symlinks=False)

    def test_another_users_fifo_is_neither_read_nor_written(self):
        os.mkfifo(self.name)
        self.give_away()
        for command in [
            ("report", "-i", self.name),
            ("view", "-i", self.input, "-o", self.name),
            ("record", "-o", self.name, "true"),
            ("stat", "-o", self.name, "true"),
        ]:
            with self.subTest(command=command[0]):
                self.assertIn("belongs to another user", sonde(*command, status=1).stderr)

    def test_only_our_own_link_leads_to_a_device(self):
        self.name.symlink_to("/dev/null")
        sonde("view", "-i", self.input, "-o", self.name)
        self.give_away()
        refusal = sonde("view", "-i", self.input, "-o", self.name, status=1).stderr
        self.assertIn("belongs to another user", refusal)

    def test_a_link_to_a_file_is_not_written_through(self):
        victim = support.new_folder() / "victim"
        victim.write_text(SECRET)
        self.name.symlink_to(victim)
        self.give_away()
        sonde("view", "-i", self.input, "-o", self.name)
        self.name.unlink()
        self.name.symlink_to(victim)
        self.give_away()
        sonde("stat", "-o", self.name, "true", status=1)
        self.assertEqual(victim.read_text(), SECRET)


@functools.cache
def named_source():
    """A link, and a program whose DWARF names it as its source."""
    link = support.new_folder() / "source.c"
    return link, work(f"-fdebug-prefix-map={support.PROGRAMS}/named_work.c={link}")


class Binaries(naming.TestCase):
    def record(self, program):
        return support.record(*AT_PROBE, place(program, self.program)).path

    def shows(self, path, name, mode, folder_mode=0o755, owner=-1):
        link, _ = named_source()
        target = support.new_folder(folder_mode) / name
        target.write_text(f"{SECRET}\n" * 200)
        target.chmod(mode)
        os.chown(target, owner, -1)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        result = sonde("script", "-F", "+srccode", "-i", path)
        self.assertNotEqual(SECRET in result.stdout, "source is left out" in result.stderr)
        return SECRET in result.stdout

    def test_our_binary_may_name_private_files_only_if_they_look_like_source(self):
        path = self.record(named_source()[1])
        self.assertTrue(self.shows(path, "work.c", 0o600, 0o700))
        self.assertTrue(self.shows(path, "vector", 0o644, 0o700))
        self.assertFalse(self.shows(path, "id_rsa", 0o600))
        self.assertNotIn(SECRET, sonde("annotate", "-i", path).stdout)
        page = sonde("view", "--source", "-i", path, "-o", self.scratch / "page.html")
        self.assertIn("source is left out", page.stderr)

    def test_another_users_binary_may_name_only_what_that_user_can_read(self):
        recording.require_root("make another user's files")
        path = self.record(named_source()[1])
        os.chown(self.program, USER_ID, -1)
        self.assertTrue(self.shows(path, "work.c", 0o600, 0o700, USER_ID))
        self.assertFalse(self.shows(path, "work.c", 0o600))
        self.assertFalse(self.shows(path, "work.c", 0o644, 0o700))

    def test_a_debug_file_that_another_user_put_in_a_shared_folder(self):
        recording.require_root("make another user's files")
        self.program = self.scratch / "program"
        debug = objcopy(work(), self.scratch / "program.debug", "--only-keep-debug")
        objcopy(work(), self.program, "--strip-all", f"--add-gnu-debuglink={debug}")
        path = naming.perf_record(self.program)
        self.assert_named(path)
        os.chown(debug, USER_ID, -1)
        self.assert_unnamed(path)
        self.assertIn("belongs to another user", sonde("script", "-i", path).stderr)
