"""Runs system tests as `python3 -m unittest` does, but tells ctest when all of them skipped.

usage: run.py test_NAME[.Class[.test_case]]...
"""

import sys
import unittest

SKIPPED = 77


class Result(unittest.TextTestResult):
    """Notes any pass. unittest's totals cannot tell: a skipped class or subtest is not "run"."""

    any_passed = False

    def addSuccess(self, test):
        super().addSuccess(test)
        self.any_passed = True

    def addSubTest(self, test, subtest, err):
        super().addSubTest(test, subtest, err)
        self.any_passed |= err is None


def main():
    runner = unittest.TextTestRunner(resultclass=Result, verbosity=2)
    try:
        result = unittest.main(module=None, testRunner=runner, exit=False).result
    except unittest.SkipTest as reason:  # raised by a module as it was imported
        print(f"skipped: {reason}")
        return SKIPPED
    if not result.wasSuccessful():
        return 1
    if result.any_passed:
        return 0
    return SKIPPED if result.skipped else "no test ran"


if __name__ == "__main__":
    sys.exit(main())
