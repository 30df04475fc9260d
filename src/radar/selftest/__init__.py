"""radar's contract, checked on the installed package with no network and no key."""

from radar.selftest.run import RULES, Check, check

__all__ = ["RULES", "Check", "check"]
