"""Finding the very file that ran: a name is right, or it is unknown."""

import os
import shutil
import time

import naming
import recording
import support
from naming import AT_PROBE, NO_ID, RIGHT, by_build_id, impostor, perf_record, place, work
from support import require, run

FILE_CLOCK_TICKS = 0.03


def replace(source, path):
    path.unlink()
    place(source, path)


def overwrite(source, path):
    time.sleep(FILE_CLOCK_TICKS)
    path.write_bytes(source.read_bytes())


class AfterRecording(naming.TestCase):
    def test_a_rebuilt_file_lends_no_names(self):
        for ids, flags in [("mmap", ()), ("header", ()), (None, ()), ("header", (NO_ID,))]:
            for change in [replace] if ids else [replace, overwrite]:
                with self.subTest(ids=ids, flags=flags, change=change.__name__):
                    path = perf_record(place(work(*flags), self.program), ids=ids)
                    self.assert_named(path)
                    change(impostor(*flags), self.program)
                    self.assert_unnamed(path)

    def test_the_same_build_may_be_installed_again(self):
        for ids in "mmap", "header":
            with self.subTest(ids=ids):
                path = perf_record(place(work(), self.program), ids=ids)
                time.sleep(FILE_CLOCK_TICKS)
                replace(work(), self.program)
                self.assert_named(path)

    def test_symfs_as_a_root_or_flat(self):
        for flags in (), (NO_ID,):
            path = perf_record(place(work(*flags), self.program), ids="header")
            replace(impostor(*flags), self.program)
            for within in self.program.relative_to("/"), "program":
                with self.subTest(flags=flags, within=within):
                    root = support.new_folder()
                    place(work(*flags), root / within)
                    self.assert_named(path, "--symfs", root)

    def test_symfs_is_checked_too(self):
        path = perf_record(place(work(), self.program))
        place(impostor(), self.scratch / "program")
        self.assert_unnamed(path, "--symfs", self.scratch)

    def test_the_cache_that_perf_fills(self):
        path = perf_record(place(work(), self.program), ids="header", home=self.scratch)
        replace(impostor(), self.program)
        self.assert_named(path, "--buildid-dir", self.scratch / ".debug")

    def test_the_cache_that_perfconfig_names(self):
        path = perf_record(place(work(), self.program), ids="header", home=self.scratch)
        self.program.unlink()
        home = support.new_folder()
        for value in f'"{self.scratch}/.debug"', f"{self.scratch}/.debug ; kept":
            text = f"[tui]\r\n\tdir = /\r\n[buildid]\r\n\t# dir = /\r\n\tdir={value}\r\n"
            (home / ".perfconfig").write_text(text)
            shown = support.sonde("script", "-i", path, env={"HOME": home}).stdout
            self.assertIn(f" {RIGHT[0]}+0x", shown)

    def test_older_layouts_of_the_cache(self):
        program = work("-Wl,--build-id=md5")
        path = perf_record(place(program, self.program))
        self.program.unlink()
        for ending in "", "00000000", "00000000/elf":
            with self.subTest(ending=ending):
                cache = support.new_folder()
                place(program, cache / (by_build_id(program) + ending))
                self.assert_named(path, "--buildid-dir", cache)

    def test_a_fifo_in_its_place_does_not_block(self):
        path = perf_record(place(work(), self.program))
        self.program.unlink()
        os.mkfifo(self.program)
        self.assert_unnamed(path)

    def test_another_hosts_file_must_fit_tellingly(self):
        host = os.uname().nodename.encode() + b"\0"
        for flags, check in [
            (("-DLARGE", NO_ID), self.assert_named),
            (("-DLARGE",), self.assert_unnamed),
            ((NO_ID,), self.assert_unnamed),
        ]:
            with self.subTest(flags=flags):
                path = perf_record(place(work(*flags), self.program), ids=None)
                path.write_bytes(path.read_bytes().replace(host, b"?" + host[1:]))
                place(self.program, self.scratch / "copy").rename(self.program)
                check(path)


class WhileRecording(naming.TestCase):
    def swap(self):
        return f"rm {self.program} && cp {impostor()} {self.program}"

    def test_sonde_keeps_the_names(self):
        for flags in (), (NO_ID,):
            with self.subTest(flags=flags):
                place(work(*flags), self.program)
                path = support.record(*AT_PROBE, self.program, f"sleep 0.2; {self.swap()}").path
                self.assertEqual(self.stack(path), RIGHT)

    def test_perfs_header_may_list_the_successor(self):
        for ids in "mmap", "header", None:
            with self.subTest(ids=ids):
                self.assert_unnamed(perf_record(place(work(), self.program), self.swap(), ids=ids))

    def test_a_successor_that_ran_is_known_in_a_copy_too(self):
        script = f"{place(work(), self.program)}; {self.swap()}; {self.program}"
        path = perf_record("sh", "-c", script, ids="header")
        copy = place(path, self.scratch / "copy")
        leaves = [support.names(sample)[0] for sample in support.samples(copy)]
        self.assertEqual(leaves, [None, "wrong"])

    def test_a_time_in_the_future_is_no_write(self):
        os.utime(place(work(), self.program), (time.time() + 3600,) * 2)
        time.sleep(2 * FILE_CLOCK_TICKS)
        self.assert_named(perf_record(self.program, ids="header"))

    def test_a_file_that_is_made_and_then_run(self):
        self.program.parent.mkdir()
        for ids in "header", None:
            with self.subTest(ids=ids):
                script = f"cp {work()} {self.program} && exec {self.program}"
                self.assert_named(perf_record("sh", "-c", script, ids=ids))

    def test_deleted_before_it_runs(self):
        script = f"exec 3<{self.program}; rm {self.program}; exec /proc/self/fd/3 linger"
        place(work(), self.program)
        self.assertEqual(self.stack(support.record(*AT_PROBE, "sh", "-c", script).path), RIGHT)
        place(work(), self.program)
        path = perf_record("sh", "-c", script)
        self.assert_unnamed(path)
        place(work(), self.program)
        self.assert_named(path)


class Containers(naming.TestCase):
    """The host has an impostor at the program's path, and the container is gone afterwards."""

    def contain(self, flags, entry):
        recording.require_root("make a container")
        if run(require("unshare"), "-m", "true", status=None).returncode:
            self.skipTest("mount namespaces are not allowed here")
        place(impostor("-static", *flags), self.program)
        root = support.new_folder()
        inside = f"{root}{self.program}"
        return [
            *("unshare", "-m", "sh", "-ec"),
            f"mount -t tmpfs none {root}; mkdir -p {root}{self.program.parent} {root}/old; "
            f"cp {work('-static', *flags)} {inside}; cd {root}; {entry} {self.program} linger",
        ]

    def test_sonde_names_it(self):
        for flags, entry in [((), "exec chroot ."), ((NO_ID,), "pivot_root . old; exec")]:
            with self.subTest(flags=flags, entry=entry):
                path = support.record(*AT_PROBE, *self.contain(flags, entry)).path
                self.assertEqual(self.stack(path), RIGHT)

    def test_perfs_recording_needs_the_root(self):
        for ids in "mmap", "header", None:
            with self.subTest(ids=ids):
                path = perf_record(*self.contain((), "pivot_root . old; exec"), ids=ids)
                self.assertNotIn("wrong", self.stack(path))
                if ids != "header":  # which has the impostor's build ID
                    place(work("-static"), self.scratch / "program")
                    self.assert_named(path, "--symfs", self.scratch)


class Vdso(naming.TestCase):
    def names_in_vdso(self, path, *args):
        frames = (sample["stack"][0] for sample in support.samples(path, *args))
        return {frame["sym"] for frame in frames if frame["dso"] == "[vdso]"}

    def test_without_a_build_id_it_needs_this_host_and_release(self):
        loop = "import time\nfor _ in range(300000): time.time()"
        path = perf_record(shutil.which("python3"), "-c", loop, ids=None, flags=["-ecpu-clock"])
        if not self.names_in_vdso(path):
            self.skipTest("no sample fell in the vDSO")
        self.assertTrue(any(self.names_in_vdso(path)))
        release = os.uname().release.encode() + b"\0"
        path.write_bytes(path.read_bytes().replace(release, b"?" + release[1:]))
        self.assertEqual(self.names_in_vdso(path), {None})
