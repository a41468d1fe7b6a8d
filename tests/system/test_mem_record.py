"""mem record without the hardware, and record's options for data, on the running kernel."""

import os

import support
from recording import PAGE, require_paranoid
from support import build, new_folder, record, samples, sonde

PAGES = 50


def touches():
    return build("touch_pages.c")


def touched_pages(result):
    """The recorded samples whose address is in the pages that the program says it wrote to."""
    start = int(result.stdout, 16)
    return [
        sample
        for sample in samples(result.path, "-F", "+addr")
        if 0 <= int(sample["addr"], 16) - start < PAGES * PAGE
    ]


class WithoutHardware(support.TestCase):
    def mem_record(self, *args, **options):
        path = self.scratch / "perf.data"
        env = {**os.environ, "SYSFS_PATH": str(new_folder())}
        result = sonde("mem", "record", "-o", path, *args, env=env, **options)
        result.path = path
        return result

    def test_every_fault_is_recorded_with_its_address_and_called_a_fault(self):
        require_paranoid(2, as_user=True)
        result = self.mem_record(touches(), PAGES, as_user=True)
        faults = touched_pages(result)
        start = int(result.stdout, 16)
        self.assertEqual(
            [int(fault["addr"], 16) for fault in faults],
            list(range(start, start + PAGES * PAGE, PAGE)),
        )
        self.assertTrue(all(fault["event"].startswith("page-faults") for fault in faults))
        self.assertRegex(result.stderr.splitlines()[0], "page faults.*not loads and stores: .")
        self.assertIn("wrote", result.stderr.splitlines()[1])

    def test_it_takes_the_options_of_record(self):
        require_paranoid(2)
        result = self.mem_record("-qgU", "-t", "load", "-c", 10, touches(), PAGES)
        self.assertEqual(result.stderr, "")
        self.assertAlmostEqual(len(touched_pages(result)), PAGES // 10, delta=1)
        self.assertIn("main", support.names(touched_pages(result)[0]))

    def test_the_list_says_what_would_be_recorded(self):
        self.assertRegex(self.mem_record("-e", "list").stdout, "^load +page-faults, as ")

    def test_mistakes_are_named(self):
        for args, word in [
            (("-t", "fetch"), "fetch"),
            (("--ldlat", "x"), "--ldlat"),
            (("-t", "store", "--ldlat", 9), "loads"),
            (("-K", "-U"), "--all-kernel"),
            (("-m", "8,1"), "two pages"),
            (("--pid", "x"), "--pid"),
        ]:
            self.assertIn(word, self.mem_record(*args, "true", status=2).stderr)


class Breakpoints(support.TestCase):
    def test_access_and_modifiers_may_be_one_word(self):
        require_paranoid(2)
        text = record("-v", "-e", "mem:0x1000:wu", "true", status=None).stderr
        self.assertRegex(text.split("tracker")[0], r"(?s)exclude_kernel +1.*bp_type +2")
