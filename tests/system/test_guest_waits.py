"""`record --off-cpu` on Linux 6.1, and for all CPUs or a cgroup."""

import guest
import recording
import support
from waiting import BLOCKED, MS, program, time_of, told

RECORD = "sonde record --off-cpu -F 99"
GROUP = "/sys/fs/cgroup/ours"
INSIDE = f"echo $$ >{GROUP}/cgroup.procs"
COMMANDS = {
    "all": f"waits nap 60000 & sleep 0.5; {RECORD} -o all -a -- waits nap 800 && kill $!",
    "cgroup": f"""mount -t cgroup2 none /sys/fs/cgroup
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir {GROUP}
        sh -c '{INSIDE}; exec waits nap 60000' & sleep 0.3
        {RECORD} -o cgroup -G ours -- sh -c 'waits turns 2 >/dev/null; {INSIDE}; waits nap 300' &&
        kill $!""",
    "user": "sysctl -q kernel.perf_event_paranoid=2; "
    + guest.as_user(f"{RECORD} -o user waits nap 300"),
    "some_cpus": f"{RECORD} -C 0 true",
}


class GuestWaits(support.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.boot = guest.run(
            COMMANDS.values(),
            programs=[support.SONDE, program()],
            fetch=[f"/tmp/{name}" for name in COMMANDS],
        )
        cls.results = dict(zip(COMMANDS, cls.boot.results))

    def check_nap(self, name):
        result = self.results[name]
        self.assertEqual(result.returncode, 0, result.stderr)
        path = self.scratch / name
        path.write_bytes(self.boot.files[f"/tmp/{name}"])
        samples, facts = support.samples(path), told(result.stdout)
        slept = time_of(samples, "nap", BLOCKED, facts["tid"])
        self.assertGreater(slept, 200 * MS)
        self.assertLess(slept, facts["nap"] + MS)
        return samples, facts

    def assert_has_earlier_sleeper(self, samples, facts):
        (tid,) = {sample["tid"] for sample in recording.within("nap", samples)} - {facts["tid"]}
        # Under emulation its stack may be read too late for the first pieces.
        self.assertGreater(time_of(samples, event=BLOCKED, tid=tid), facts["life"])

    def test_all_cpus_leave_out_the_idle_task_and_the_recorders_waits(self):
        samples, facts = self.check_nap("all")
        self.assert_has_earlier_sleeper(samples, facts)
        self.assertEqual(time_of(samples, tid=0), 0)
        own = [sample for sample in samples if sample["comm"] == "sonde"]
        self.assertEqual(time_of(own, "recorder_run", BLOCKED), 0)

    def test_cgroup_has_its_own_threads_only(self):
        samples, facts = self.check_nap("cgroup")
        self.assert_has_earlier_sleeper(samples, facts)
        self.assertLessEqual({sample["comm"] for sample in samples}, {"waits", "sh"})
        self.assertLessEqual(len({sample["tid"] for sample in samples}), 3)

    def test_ordinary_user(self):
        self.check_nap("user")

    def test_some_cpus_are_refused(self):
        self.assertIn("must see threads on every CPU", self.results["some_cpus"].stderr)
