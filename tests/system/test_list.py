"""`sonde list`: what it shows opens, and what it leaves out has a reason."""

import json
import os

import recording
import support
from support import sonde


def listed(*words, **options):
    result = sonde("list", "--json", *words, **options)
    return {event["name"]: event for event in json.loads(result.stdout)["events"]}


class List(recording.TestCase):
    def test_layout(self):
        self.assertEqual(
            sonde("list", "page-faults").stdout,
            f"  {'page-faults OR faults':50} [Software event]\n       [all page faults]\n",
        )
        self.assertEqual(sonde("list", "page-faults", "--no-desc").stdout.count("\n"), 1)
        self.assertEqual(
            sonde("list", "--raw-dump", "m??or-*").stdout, "minor-faults major-faults\n"
        )

    def test_patterns_and_kinds_add_up(self):
        self.assertEqual({event["kind"] for event in listed("sw").values()}, {"sw"})
        found = listed("CPU-CL*", "faults")
        self.assertLessEqual({"cpu-clock", "page-faults", "minor-faults"}, found.keys())
        self.assertNotIn("task-clock", found)
        self.assertEqual(found["page-faults"]["alias"], "faults")

    def test_nothing_matches(self):
        result = sonde("list", "no-such-event")
        self.assertEqual(result.stdout, "")
        self.assertIn("no event that opens here matches", result.stderr)

    def test_what_we_lack_is_refused_by_name(self):
        self.assertIn("'metricgroup'", sonde("list", "metricgroup", status=2).stderr)

    def test_each_kind_is_shown_or_explained_in_one_line(self):
        for as_user in [False, True]:
            for kind in ["hw", "sw", "cache", "pmu", "pfm", "tracepoint"]:
                with self.subTest(kind=kind, as_user=as_user):
                    result = sonde("list", kind, as_user=as_user)
                    self.assertRegex(
                        result.stderr, r"\A\Z" if result.stdout else r"\Asonde: no .+\n\Z"
                    )

    def test_an_event_is_listed_if_it_can_be_recorded(self):
        for as_user in [False, True]:
            found = listed(as_user=as_user)
            for event in ["cpu-clock", "page-faults", "context-switches", "sched:sched_switch"]:
                with self.subTest(event=event, as_user=as_user):
                    result = support.record("-e", event, "true", as_user=as_user, status=None)
                    self.assertEqual(event in found, result.returncode == 0, result.stderr)

    def test_tracepoints_are_those_of_perf(self):
        recording.require_root("mount tracefs")
        perf = next(iter(support.perfs().values()))
        command = [support.require("unshare"), "-m", perf, "list", "--raw-dump", "tracepoint"]
        theirs = {n for n in support.run(*command, status=None).stdout.split() if "sched:" in n}
        if not theirs:
            self.skipTest("perf sees no tracepoints here")
        self.assertEqual(listed("sched:").keys(), theirs)

    def test_a_described_event_must_open(self):
        # The software PMU under another name: its event 2 exists, and 99 does not.
        for name, text in {"type": 1, "events/real": "config=2", "events/no": "config=99"}.items():
            path = self.scratch / "bus/event_source/devices/made_up" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        found = listed("pmu", env={**os.environ, "SYSFS_PATH": str(self.scratch)})
        self.assertEqual(list(found), ["made_up/real/"])
        self.assertEqual(found["made_up/real/"]["description"], "config=2")
