"""Small files that ask for huge amounts of memory or time, read under a cap on both."""

import ctypes
import json
import lzma
import os
import resource
import struct
import zlib

import etm
import ibs
import perfdata
import precise_samples
import support
from perfdata import record, sample, words

MiB, GiB = 1 << 20, 1 << 30
ROUND = record(perfdata.FINISHED_ROUND)
ZSTD = ctypes.CDLL("libzstd.so.1")


def capped():
    """Each thread's heap takes address space, and ASan takes all of it."""
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30) if support.SANITIZED else (8, 8))
    if not support.SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (GiB, GiB))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])


def bomb(unit, size=8 * GiB):
    """Compressed records that repeat `unit` until it has that size."""
    data, frame = unit * (16 * MiB // len(unit)), ctypes.create_string_buffer(60000)
    sizes = ctypes.c_size_t(len(frame)), ctypes.c_size_t(len(data))
    length = ZSTD.ZSTD_compress(frame, sizes[0], data, sizes[1], 3)
    return [record(perfdata.COMPRESSED, frame.raw[:length])] * (size // len(data))


class TestCase(support.TestCase):
    def run_on(self, data, *command, **options):
        path = self.scratch / "perf.data"
        path.write_bytes(data)
        self.assertLess(len(data), 2 * MiB)
        return support.sonde(*command, "-i", path, preexec_fn=capped, **options)


class Recordings(TestCase):
    def assert_ends(self, records, why):
        """The first sample is whole, and comes before the damage."""
        data = perfdata.stream([sample(1, tid=4321), ROUND, *records])
        result = self.run_on(data, "script", "-F", "tid", "--tid", "4321")
        self.assertEqual(result.stdout.split(), ["4321"])
        self.assertRegex(result.stderr, why + r".* at offset \d+; all before that was used")

    def test_a_cut_is_told_and_no_other_cause(self):
        whole = perfdata.file([sample(1), sample(2)])
        end = whole.index(sample(1))
        for command in "report", "report --header-only", "script --header-only", "evlist":
            with self.subTest(command):
                result = self.run_on(whole[: end + 9], *command.split())
                text = " ".join((result.stdout + result.stderr).split())
                self.assertIn(f"the file is cut short at offset {end};", text)
                self.assertNotIn("never fired", text)
                self.assertEqual(self.run_on(whole, *command.split()).stderr, "")

    def test_records_that_all_wait_for_the_last(self):
        self.assert_ends([*bomb(sample(5, filler=30000), 2 * GiB), sample(2)], "waits in memory")

    def test_endless_events(self):
        self.assert_ends(bomb(record(perfdata.ATTR, perfdata.attr())), "more than 32768 events")

    def test_endless_ids(self):
        ids = record(32774, words(3000, *[0, 1] * 3000))
        self.assert_ends(bomb(ids), "more than 8388608 ids")

    def test_an_endless_split_record(self):
        self.assert_ends(bomb(record(32772, bytes(60000))), "split record")

    def test_a_cut_event(self):
        self.assert_ends([record(perfdata.ATTR, perfdata.attr()[:64])], "too short")

    def test_events_that_are_named_over_and_over(self):
        names = b"event_type_info\0" + b"x,9,9\n" * 5000 + b"\0"
        late = record(perfdata.ATTR, perfdata.attr()) + record(perfdata.EXIT)
        data = perfdata.stream([record(80, perfdata.padded(words(129) + names)), *[late] * 3000])
        self.run_on(data, "report", "--stats")

    def test_a_long_chain_for_many_waiting_samples(self):
        waiting = [sample(5, [perfdata.CONTEXT_DEFERRED, 77])] * 25000
        chain = words(77, 8000, *[perfdata.CONTEXT_USER] * 8000)
        records = [*waiting, perfdata.with_trailer(perfdata.DEFERRED_CHAIN, chain, 6)]
        data = perfdata.file(records, [perfdata.attr(flags=perfdata.DEFERS_CHAINS)])
        result = self.run_on(data, "script", "-G", "-F", "tid")
        self.assertEqual(len(result.stdout.split()), len(waiting))
        self.assertIn("deferred user stacks", result.stderr)


class Binaries(TestCase):
    def setUp(self):
        super().setUp()
        self.function = ibs.symbols(ibs.subject(), "T")[-1]
        self.program = self.scratch / "program"

    def name_after(self, *options, status=0, **sections):
        """Of a sample in a function, once objcopy has been at its program."""
        for name, data in sections.items():
            (self.scratch / name).write_bytes(data)
            options += (f"--add-section=.{name}={self.scratch / name}",)
        support.run(support.require("objcopy"), "-g", ibs.subject(), self.program)
        support.run("objcopy", *options, self.program)
        records = [*precise_samples.start(self.program), sample(5, ip=self.function.start)]
        command = "script", "--json", "--symfs", "/"
        result = self.run_on(perfdata.file(records), *command, status=status)
        return json.loads(result.stdout)["stack"][0]["sym"]

    def test_a_name_that_doubles_with_each_part(self):
        parts = [f"S0_IS{digit}_S{digit}_E" for digit in "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
        for count, start in (2, "void f<A<B, A>"), (len(parts), "_Z1f"):
            name = "_Z1fI1AI1BS0_E" + "".join(parts[:count]) + "Evv"
            shown = self.name_after(f"--redefine-sym={self.function.name}={name}")
            self.assertEqual(shown[: len(start)], start)

    def test_units_that_share_a_long_table_of_abbreviations(self):
        abbrevs = b"\2\x24\0\0\0" * 50000 + b"\1\x11\0\0\0\0"
        units = struct.pack("<IHIBB", 8, 4, 0, 8, 1) * 100000
        self.assertEqual(
            self.name_after(debug_abbrev=abbrevs, debug_info=units), self.function.name
        )

    def test_a_section_that_claims_to_be_huge(self):
        claim = b"ZLIB" + struct.pack(">Q", GiB) + zlib.compress(b"") + bytes(MiB)
        status = 0 if support.SANITIZED else 1  # under the cap, there is no memory to try it
        self.assertEqual(self.name_after(zdebug_frame=claim, status=status), self.function.name)

    def test_mini_debug_info_that_is_huge(self):
        image = ibs.subject().read_bytes()
        for padding, name in (0, self.function.name), (64 * MiB, None):
            packed = lzma.compress(image + bytes(padding), preset=0)
            self.assertEqual(self.name_after("-S", gnu_debugdata=packed), name)


class Speculation(TestCase):
    """Packets of a unit that speculates. The code at 0x1000 is a branch to itself, if equal."""

    START = b"\x85" + etm.long_address(0x1000)[-8:] + b"\x30"
    TAKEN, NOT_TAKEN, MISPREDICT, TIMESTAMP = b"\xf7", b"\xf6", b"\x30", b"\2\1"
    ADDRESS, EXCEPTION = b"\x9d" + etm.long_address(0x1000)[-8:], b"\6\x19"
    CANCEL, COMMIT, Q, SOURCE = b"\x2e\1", b"\x2d\1", b"\xac\1", b"\xb0"

    def decode(self, *packets, depth=8, info=etm.TRACE_INFO, config=0, ete=False):
        """How many branches are taken, and whether there is damage."""
        (self.scratch / "code").write_bytes(bytes.fromhex("00000054 c0035fd6"))
        recording = etm.Recording(raw=True, ete=ete)
        registers = recording.unit(0)
        registers[0] |= config
        registers[2] |= 3 << 15  # TRCIDR0.QSUPP
        recording.unit = lambda cpu: [*registers[:5], depth, *registers[6:]]
        recording.records[1] = record(etm.AUXTRACE_INFO, words(3, *recording.info()))
        recording.map(self.scratch / "code", 0x1000, 8, 0)
        core = recording.start(0, "tour")
        core.bytes = bytearray(etm.SYNC + info + b"".join(packets))
        command = "script", "--itrace=be", "-F", "ip,addr", "--symfs", "/"
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # OpenCSD loses elements
        text = self.text = self.run_on(recording.file(), *command, env=environment).stdout
        branches = [line.split() for line in text.splitlines()]
        return branches.count(["1000", "=>", "1000"]), "code 3" in text

    def test_what_is_cancelled_or_mispredicted_does_not_count(self):
        start, last = [self.START, self.TAKEN, self.COMMIT], [self.NOT_TAKEN, self.COMMIT]
        for packets, taken in [
            ([self.TAKEN, self.COMMIT], 2),
            ([self.TAKEN, self.ADDRESS, self.CANCEL], 1),
            ([self.NOT_TAKEN, self.MISPREDICT, self.COMMIT], 2),
            ([self.NOT_TAKEN, self.ADDRESS, self.MISPREDICT, self.COMMIT], 2),
            ([self.EXCEPTION, self.ADDRESS, self.CANCEL], 1),
        ]:
            with self.subTest(packets=packets):
                self.assertEqual(self.decode(*start, *packets, *last), (taken, False))

    def test_a_cancel_across_a_timestamp_ends(self):
        """Old releases of OpenCSD cannot decode it, and then it counts as damage."""
        packets = self.TAKEN, self.TIMESTAMP, self.CANCEL, self.TAKEN, self.NOT_TAKEN, b"\x2d\2"
        self.assertIn(self.decode(self.START, *packets), [(1, False), (0, True)])

    def test_the_last_address_has_no_code(self):
        last = b"\x9d" + etm.long_address(2**64 - 4)[-8:]
        packets = self.START, self.TAKEN, self.NOT_TAKEN, last, self.TAKEN
        self.assertEqual(self.decode(*packets, depth=0), (1, False))
        self.assertIn("ip 0xfffffffffffffffc code 5", self.text)

    def test_what_opencsd_cannot_bear_is_damage(self):
        for packets in [
            [self.TAKEN, self.COMMIT, self.ADDRESS, self.MISPREDICT],
            [self.TAKEN, self.EXCEPTION, self.ADDRESS, self.MISPREDICT, b"\x2d\2"],
            [self.EXCEPTION, self.COMMIT],
            [self.Q, self.COMMIT],
        ]:
            with self.subTest(packets=packets):
                self.assertTrue(self.decode(self.START, *packets, self.TAKEN)[1])

    def test_a_q_element_is_damage_only_if_the_unit_speculates(self):
        """It stands for one branch here. OpenCSD would drop the next one."""
        packets = self.START, self.Q, self.ADDRESS, self.TAKEN, self.TAKEN, self.NOT_TAKEN
        self.assertEqual(self.decode(*packets, depth=0), (3, False))
        self.assertEqual(self.decode(*packets, b"\x2d\3"), (0, True))

    def test_a_source_address_can_be_committed_but_not_cancelled(self):
        """OpenCSD would cancel the branch before it too."""
        start, last = [self.START, self.TAKEN, self.SOURCE], [self.NOT_TAKEN, self.COMMIT]
        self.assertEqual(self.decode(*start, b"\x2d\2", *last, ete=True), (2, False))
        self.assertEqual(self.decode(*start, self.CANCEL, *last, ete=True), (0, True))

    def test_a_return_that_has_no_call_is_damage(self):
        """With TRCCONFIGR.RS, a return that no address follows goes to the last call."""
        leave = self.START, self.NOT_TAKEN, self.TAKEN
        again = etm.SYNC, etm.TRACE_INFO, self.START, self.TAKEN, self.NOT_TAKEN
        for then in [self.EXCEPTION, self.ADDRESS], [self.TAKEN]:
            with self.subTest(then=then):
                found = self.decode(*leave, *then, *again, depth=0, config=1 << 12)
                self.assertEqual(found, (1, True))

    def test_what_was_pending_at_the_sync_is_committed_first(self):
        two, discard = b"\x2d\2", b"\0\3"
        for packets, depth, taken in [
            ([two, self.TAKEN, self.NOT_TAKEN, two], 8, 1),
            ([*[self.TAKEN] * 3, two, discard], 8, 0),
            ([self.TAKEN, self.TAKEN, two, self.CANCEL, self.NOT_TAKEN, two], 8, 1),
            ([self.TAKEN, self.TAKEN, self.CANCEL, self.NOT_TAKEN, two], 2, 1),
        ]:
            with self.subTest(packets=packets):
                found = self.decode(self.START, *packets, depth=depth, info=b"\1\4\2")
                self.assertEqual(found, (taken, False))

    def test_a_cycle_count_does_not_repeat_the_last_commit(self):
        """This unit's cycle counts commit nothing (TRCIDR0.COMMOPT)."""
        packets = self.TAKEN, self.COMMIT, self.NOT_TAKEN, b"\x10", self.MISPREDICT, self.NOT_TAKEN
        self.assertEqual(self.decode(self.START, *packets, b"\x2d\2"), (2, False))

    def test_more_is_pending_at_the_sync_than_can_be(self):
        """The exception's entry counts too."""
        packets = self.EXCEPTION, self.ADDRESS, self.START, self.TAKEN, self.NOT_TAKEN
        self.assertEqual(self.decode(*packets, depth=0, info=b"\1\4\5"), (2, False))
