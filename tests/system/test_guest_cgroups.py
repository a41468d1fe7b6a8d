"""-G, and a series of files from a whole machine, on Linux 6.1 in QEMU."""

import functools
import json
import re

import guest
import support
from recording import address_of, chores

TREE = "/sys/fs/cgroup"
# Each writes as many times as its name says. One is there already, one is moved in after its exec,
# one has a root of its own, one has left, and one is never there.
WORK = f"""
join() {{ echo $2 >{TREE}/$1/cgroup.procs; }}
mkfifo 1 2 3
for name in early11 moved13 stranger7 left5 other17; do cp {{chores}} $name; done
mkdir -p box/only && cp {{chores}} box/only/boxed19 && cp -r /lib* /usr box/
./early11 pause write=11 <>1 >early.out & early=$!; join app/inner $early
./moved13 pause write=13 <>2 >moved.out & moved=$!
until [ -s early.out -a -s moved.out ]; do sleep 0.1; done
sonde record -q -e {{event}} -G app --switch-output -o one.data & one=$!
sonde record -q -e {{event}},{{event}} -G /other,{TREE}/app/inner -o two.data & two=$!
until [ -e one.data -a -e two.data ]; do sleep 0.1; done
./stranger7 write=7
join app $moved; echo >2; wait $moved
kill -USR2 $one
echo >1; wait $early
sh -c 'echo 0 >{TREE}/other/cgroup.procs; exec ./other17 write=17'
sh -c 'echo 0 >{TREE}/app/cgroup.procs; echo 0 >{TREE}/cgroup.procs; exec ./left5 write=5'
sh -c 'echo 0 >{TREE}/app/cgroup.procs; exec unshare -m sh -c "mount --bind box box; cd box;
    exec chroot . /only/boxed19 write=19 pause"' <>3 >boxed.out & boxed=$!
until [ -s boxed.out ]; do sleep 0.1; done
kill $one $two; wait $one; wait $two
echo >3; wait $boxed; rm -r box
"""
INSIDE = "sh -c 'echo 0 >{}/cgroup.procs; exec ./early11 write=3' >/dev/null"


@functools.cache
def boot():
    event = f"mem:{address_of('write_watched')}:x"
    script = "sonde script --show-task-events --show-mmap-events -F comm,event,ip,sym -i"
    both = f'sh -c "./stranger7 write=7 >/dev/null; {INSIDE}"'
    work = WORK.replace("{chores}", str(chores())).replace("{event}", event)
    commands = {
        "unmounted": "sonde record -G app true",
        # Until some controller is enabled, new cgroups lack the implicit perf_event too.
        "mount": f"mount -t cgroup2 none {TREE} && echo +pids >{TREE}/cgroup.subtree_control"
        f" && mkdir -p {TREE}/app/inner {TREE}/other",
        "work": work,
        "one": f"for file in one.data.*; do {script} $file; done",
        "two": "sonde script --json -i two.data",
        "stat": f"sonde stat -j -e {event} -G app -- {both.format(f'{TREE}/app')}",
        "missing": "sonde record -G nowhere true",
        "surplus": "sonde record -e cpu-clock -G app,other true",
        "version 1": f"rmdir {TREE}/app/inner {TREE}/app {TREE}/other && mkdir /v1"
        " && mount -t cgroup -o perf_event none /v1 && mkdir /v1/old"
        f" && sonde record -q -e {event} -G old -- {both.format('/v1/old')} && {script} perf.data",
    }
    done = guest.run(list(commands.values()), programs=[support.SONDE, chores()], timeout=300)
    return dict(zip(commands, done.results))


def writes(text):
    """How often each program wrote, in a stack that is named."""
    found = re.findall(r"(?m)^ *(\w+) .*\n.* write_watched\n.* step_write\n", text)
    return {name: found.count(name) for name in found}


class Cgroups(support.TestCase):
    def result(self, name, status=0):
        result = boot()[name]
        self.assertEqual(result.returncode, status, result.stderr + boot()["work"].stderr)
        return result

    def test_members_are_named_however_they_came(self):
        expected = {"early11": 11, "moved13": 13, "boxed19": 19}
        self.assertEqual(writes(self.result("one").stdout), expected)

    def test_others_are_not_in_the_file(self):
        self.assertIn("PERF_RECORD_MMAP2", self.result("one").stdout)
        self.assertNotRegex(self.result("one").stdout, "stranger7|other17|left5|kthreadd|sonde")

    def test_each_event_has_its_cgroup(self):
        found = [json.loads(line)["comm"] for line in self.result("two").stdout.splitlines()]
        self.assertEqual(found, ["early11"] * 11 + ["other17"] * 17)

    def test_stat_counts_members_alone(self):
        count = json.loads(self.result("stat").stderr)
        self.assertEqual((float(count["counter-value"]), count["cgroup"]), (3, "app"))

    def test_version_1(self):
        self.assertEqual(writes(self.result("version 1").stdout), {"early11": 3})

    def test_errors_name_their_cause(self):
        self.assertIn("no cgroups are mounted", self.result("unmounted", 1).stderr)
        self.assertIn(f"no cgroup 'nowhere' under {TREE}", self.result("missing", 1).stderr)
        self.assertIn("more cgroups than", self.result("surplus", 1).stderr)
