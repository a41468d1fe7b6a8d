"""`sonde export --format perf` on ordinary recordings."""

import json
import os
import resource
import shutil
import unittest

import perfdata
import recording
import support


def samply():
    """It may lie beside the peer perfs."""
    beside = [os.path.dirname(perf) for perf in support.perfs().values()]
    return shutil.which("samply", path=":".join(beside)) or support.require("samply")


def stacks(path, *options):
    return [
        (one["tid"], one["time"], [frame["sym"] for frame in one["stack"]])
        for one in support.samples(path, *options)
    ]


class Export(support.TestCase):
    def export(self, path, *options):
        support.sonde("export", "-i", path, "-o", self.scratch / "out.data", *options)
        return self.scratch / "out.data"

    def by_hand(self, name="in.data"):
        times = [30, 10, 20, *range(40, 20000)]
        records = [perfdata.sample(time, tid=7 + time % 20 // 10) for time in times]
        (self.scratch / name).write_bytes(perfdata.file(records))
        return self.scratch / name

    def faults(self, *recorder):
        recording.require_paranoid(2)
        program = shutil.copy(support.build("touch_pages.c", "-Wl,--build-id"), self.scratch)
        path = self.scratch / "in.data"
        options = *recording.EACH_FAULT, "-o", path, program, 50
        support.run(*recorder, *options, **perfdata.own_home())
        return path, program

    def test_dwarf_stacks_become_chains_that_outlive_the_binary(self):
        for perf in support.perfs().values():
            path, program = self.faults(perf, "record", "--buildid-all", "--call-graph=dwarf")
            expected, exported = stacks(path, "--no-inline"), self.export(path)
            self.assertTrue(any("main" in names for _, _, names in expected))
            self.assertNotRegex(support.sonde("evlist", "-v", "-i", exported).stdout, "_USER|REGS")
            options = "-i", exported, "-F", "ip,sym"
            self.assertIn(
                " main\n", support.run(perf, "script", *options, **perfdata.own_home()).stdout
            )
            os.unlink(program)
            perfdata.assert_same(stacks(exported, "--no-inline"), expected)

    def test_a_killed_recording_is_repaired(self):
        path, _ = self.faults(support.SONDE, "record")
        data = bytearray(path.read_bytes())
        start, size = (int.from_bytes(data[at : at + 8], "little") for at in (40, 48))
        data[48:56], data[72:104] = bytes(8), bytes(32)
        path.write_bytes(data[: start + size - 3])
        expected, exported = perfdata.sample_lines(support.SONDE, path), self.export(path)
        self.assertTrue(expected)
        self.assertEqual(support.sonde("script", "-i", exported).stderr, "")
        perfdata.assert_same(stacks(exported), stacks(path))
        for perf in support.perfs().values():
            perfdata.assert_same(perfdata.sample_lines(perf, exported), expected)

    def test_samply_reads_it(self):
        path, _ = self.faults(support.SONDE, "record")
        options = "--save-only", "-o", self.scratch / "profile.json", self.export(path)
        support.run(samply(), "import", *options, **perfdata.own_home())
        threads = json.loads((self.scratch / "profile.json").read_text())["threads"]
        self.assertEqual(sum(one["samples"]["length"] for one in threads), len(stacks(path)))

    def test_records_come_in_time_order_and_filtered(self):
        data = self.export(self.by_hand(), "--tid", "8", "--time", ",0.000000050").read_bytes()
        places = [data.find(perfdata.sample(time, tid=8)) for time in (10, 30, 50)]
        self.assertTrue(0 < places[0] < places[1] < places[2])
        self.assertEqual(len(stacks(self.scratch / "out.data")), 3)

    def test_an_empty_export_says_so(self):
        options = "export", "-i", self.by_hand(), "-o", self.scratch / "out.data"
        self.assertIn("no samples", support.sonde(*options, "--tid", "9").stderr)
        self.assertEqual(support.sonde(*options).stderr, "")

    def test_filtered_samples_of_a_group_keep_their_periods(self):
        recording.require_paranoid(2)
        group = "-e", "{page-faults,task-clock}:Su", "-c", 3, "--no-inherit"
        path = support.record(*group, support.build("touch_pages.c"), 50).path
        for chosen in ("--time", "30%-60%,80%-100%"), ("--dsos", "libc.so.6"):
            fields = "--ns", "-G", "-F", "pid,tid,time,period,event,ip"
            lines = support.sonde("script", "-i", path, *fields, *chosen).stdout.splitlines()
            self.assertTrue(lines)
            exported = self.export(path, *chosen)
            for program in support.SONDE, *support.perfs().values():
                found = perfdata.sample_lines(program, exported)
                perfdata.assert_same(found, [tuple(line.split()) for line in lines])

    def test_standard_output_is_a_stream_or_a_file(self):
        path = self.by_hand()
        options = "export", "-i", path, "--format", "perf", "-o", "-"
        stream = support.sonde(*options, text=False).stdout
        self.assertTrue(stream.startswith(perfdata.PIPE_HEADER))
        (self.scratch / "stream").write_bytes(stream)
        lines = [
            perfdata.sample_lines(support.SONDE, one) for one in (path, self.scratch / "stream")
        ]
        perfdata.assert_same(*lines)
        with open(self.scratch / "file", "wb") as file:
            support.sonde(*options, stdout=file)
        self.assertEqual((self.scratch / "file").read_bytes(), self.export(path).read_bytes())

    def test_the_input_is_never_overwritten(self):
        path = self.by_hand("a.data.old")
        whole = path.read_bytes()
        os.link(path, self.scratch / "link.data")
        (self.scratch / "a.data").write_bytes(b"earlier")
        for name in "a.data.old", "link.data", "a.data":
            options = "-i", path, "--format=perf", "-o", self.scratch / name
            self.assertIn("input", support.sonde("export", *options, status=1).stderr)
        self.assertEqual(path.read_bytes(), whole)

    def test_a_failure_leaves_no_file(self):
        options = "-i", self.by_hand(), "-o", self.scratch / "out.data"
        limit = recording.limit(resource.RLIMIT_FSIZE, 4096)
        result = support.sonde("export", *options, status=1, **limit)
        self.assertIn("File too large", result.stderr)
        self.assertEqual(os.listdir(self.scratch), ["in.data"])

    def test_the_format_must_be_known(self):
        for options, message in [
            (["-o", "x.out"], "--format"),
            (["-o", "-", "--format", "pref"], "perf"),
            ([], "-o FILE"),
        ]:
            self.assertIn(message, support.sonde("export", *options, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
