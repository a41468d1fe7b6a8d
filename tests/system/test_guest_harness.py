"""The guest harness itself, so that a fault in it is not taken for one in sonde."""

import shutil
import unittest

import guest

EVERY_BYTE = bytes(range(256)) * 4096 + b"\n"


class GuestHarness(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        commands = {
            "kernel": "uname -r; nproc",
            "streams": "echo out; echo err >&2; exit 3",
            "root": "id -u",
            "user": guest.as_user("""bash -c 'echo "$UID"' && cp /data/in copy"""),
        }
        cls.boot = guest.run(
            commands.values(),
            programs=[shutil.which("bash")],
            files={"/data/in": EVERY_BYTE},
            fetch=["/tmp/absent", "/tmp/copy"],
        )
        cls.result = dict(zip(commands, cls.boot.results))

    def test_boots_the_old_kernel_on_two_cpus(self):
        self.assertRegex(self.result["kernel"].stdout, r"^6\.1\..*\n2\n$")

    def test_returns_status_and_both_streams(self):
        result = self.result["streams"]
        self.assertEqual((result.returncode, result.stdout, result.stderr), (3, "out\n", "err\n"))

    def test_runs_as_root_unless_asked(self):
        self.assertEqual(self.result["root"].stdout, "0\n")

    def test_user_runs_a_dynamically_linked_program_of_the_host(self):
        self.assertEqual(self.result["user"].stdout, f"{guest.USER_ID}\n")

    def test_files_travel_unchanged(self):
        self.assertEqual(self.boot.files, {"/tmp/copy": EVERY_BYTE})

    def test_timeout_ends_the_guest(self):
        with self.assertRaisesRegex(guest.GuestError, "did not finish"):
            guest.run(["sleep 1000"], timeout=0.5)
