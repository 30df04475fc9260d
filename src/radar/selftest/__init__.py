"""radar's contract, checked on the installed package with no network and no key."""

from radar.selftest.checks import SelfTest, run_selftest

__all__ = ["SelfTest", "run_selftest"]
