import itertools
import re

from radar import selftest


def test_the_shipped_tests_pass_whatever_the_users_settings_and_leave_nothing_behind(
    radar_cli, workspace, monkeypatch
):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k no_such_test")
    ran = radar_cli("selftest")
    names = re.findall(r"^  ok +(.+)", ran.out, re.M)
    assert ran.code == 0, ran.out
    assert len(names) >= 40
    assert not list(workspace.root.iterdir())


def test_a_failed_test_or_a_broken_pytest_gives_exit_code_1(radar_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(selftest, "__name__", "test_other")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert radar_cli("selftest").code == 1
    (tmp_path / "test_other.py").write_text("def test_a(): pass\ndef test_b(): assert 6 == 7\n")
    result = selftest.run_selftest()
    assert result.checks["check", "passed"].rows() == [("a", True), ("b", False)]
    assert result.outcome.exit_code == 1
    assert "6 == 7" in result.outcome.attention[0]


def test_llm_asks_three_times_and_reports_a_flip(monkeypatch, radar_cli, workspace, serve):
    wavering = itertools.cycle(["core", "none"])

    def respond(request):
        if "pears" in request.user:
            return "No idea."
        q1 = next(wavering) if "Thoughts" in request.user else "core"
        return {"reason": "", "quote": "", "truth": "B", "q1": q1, "q2": True, "action": ""}

    monkeypatch.setattr(selftest, "_run_pytest", dict)
    assert radar_cli("selftest", "--llm").code == 2
    server = serve(respond)
    workspace.write("models", models=[{"name": "live", "base_url": server.url}])
    ran = radar_cli("selftest", "--llm")
    assert re.findall(r"^  (same|FLIP|unknown)", ran.out, re.M) == ["same", "FLIP", "unknown"]
    assert len(server.requests) == len(workspace.sql("SELECT * FROM calls")) == 9
