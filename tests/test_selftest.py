"""The self-test passes, and fails when any one rule is broken on purpose."""

import inspect
import itertools
import re
import shutil
import textwrap
import types

import pytest

from radar import secrets
from radar.daily import judge, run, selection
from radar.daily import judge as verdict
from radar.daily import records as verdicts
from radar.daily import run as feedback
from radar.daily.digest import Digest
from radar.daily.sources.fetching import Reader
from radar.llm import Question, endpoint
from radar.llm import questions as prompts
from radar.models import Model
from radar.panel import prompts as grading
from radar.selftest import checks, contract
from radar.store import Store, database
from radar.workspace import shipped

# The rule, a function, and a change to its source that breaks the rule.
MUTATIONS = [
    ("Narrow degradation", verdict.by_judge, 'truth_level="U"', 'truth_level="D"'),
    ("Narrow degradation", selection._tier, "RETRY if", "ORDINARY if"),
    ("No silent degradation", judge.choose, "model.key()", "pass"),
    ("No silent degradation", judge.choose, "No model is configured", "No API key"),
    ("No silent degradation", run.run_daily, 'if mode == "llm"', "if home.models()"),
    ("U is not D", verdict.checked_truth, 'return "D"', "return letter"),
    ("U is not D", verdict.quote_status, 'return "empty"', 'raise ValueError("U")'),
    ("U is not D", verdict.quote_status, 'return "invented"', 'return "found"'),
    ("U is not D", judge._read, "if q2 not in", "if False and q2 not in"),
    ("U stays out of statistics", feedback.accuracy, ' if given != "U"', ""),
    ("U stays out of statistics", feedback.Accuracy.share.fget, "else None", "else 0.0"),
    ("U stays out of statistics", verdicts.counted, "WHERE counted_in_weight_stats", ""),
    ("Facts apart from judgments", Reader.fetch, '"failed"', '"empty"'),
    ("Provenance is a query", endpoint.Endpoint._attempt, "time.monotonic() - started", "0.0"),
    ("Provenance is a query", run._Day.judge, "judge=model.name", 'judge="rules"'),
    ("Determinism", Question.reuse_key, "if self.reuse", "if False"),
    ("Determinism", judge.ask_afresh, "reuse=False", "reuse=True"),
    ("Determinism", run._Day.judge, ' if said.truth_level != "U"', ""),
    ("Versions never overwrite", judge.judge_version, "*model.identity,", ""),
    ("Versions never overwrite", verdict.rules_version, "profile.model_dump()", "0"),
    ("Versions never overwrite", Digest.outcome.fget, "-{self.judge_version}", ""),
    ("Versions never overwrite", Store._forbid_changes, '("update", "delete")', '("update",)'),
    ("Modes say who judged", Model.mode.fget, '"simulated"', '"llm"'),
    ("Modes say who judged", feedback.label, '"model_labelled"', '"human"'),
    ("Calling a judge", prompts.fence, "blocks.append(", "blocks.append(text) or ("),
    ("Calling a judge", Model.key, "= self._key_variable", "= 'OPENAI_API_KEY'"),
    ("Calling a judge", secrets.scrub, "if not _known or", "if True or"),
    ("When a provider fails", endpoint.Endpoint._wait, "self.model.retries", "0"),
    ("When a provider fails", endpoint.Endpoint._count, ">= FAILURES_IN_A_ROW", ">= 99"),
    ("Grading by a panel", grading.read_score, "float(given)", "min(float(given), scale.high)"),
]

CONSTRAINTS = [
    ("U stays out of statistics", "u_never_counts"),
    ("U stays out of statistics", "u_has_its_reason"),
    ("Provenance is a query", "a_model_verdict_has_its_call"),
    ("Grading by a panel", "llm_has_its_call"),
]


def fails(rule):
    return not all(passed for _, passed in checks.check(rule))


def test_it_passes_at_least_forty_named_checks_and_leaves_nothing_behind(radar_cli, workspace):
    ran = radar_cli("selftest")
    names = re.findall(r"^  ok +(.+)", ran.out, re.M)
    assert ran.code == 0, ran.out
    assert len(set(names)) == len(names) >= 40
    assert ran.out.endswith(f"{len(names)} passed, 0 failed\n")
    assert not list(workspace.root.iterdir())


@pytest.mark.parametrize(("rule", "function", "old", "new"), MUTATIONS)
def test_it_fails_when_the_code_breaks_a_rule(monkeypatch, rule, function, old, new):
    function = inspect.unwrap(function)
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source
    module = compile(source.replace(old, new), "<mutant>", "exec")
    codes = (code for code in module.co_consts if isinstance(code, types.CodeType))
    mutant = next(code for code in codes if code.co_name == function.__name__)
    monkeypatch.setattr(function, "__code__", mutant)
    assert fails(rule)


@pytest.mark.parametrize(("rule", "constraint"), CONSTRAINTS)
def test_it_fails_when_the_store_loses_a_constraint(monkeypatch, tmp_path, rule, constraint):
    migrations = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
    for script in migrations.glob("*/*.sql"):
        script.write_text(re.sub(rf"({constraint}\s+CHECK \()", r"\g<1>1 OR ", script.read_text()))
    monkeypatch.setattr(database, "MIGRATIONS", migrations)
    assert fails(rule)


def test_a_notebook_that_opens_on_the_real_workspace_gives_exit_code_1(
    monkeypatch, tmp_path, radar_cli
):
    for folder in ("notebooks", "params"):
        shutil.copytree(shipped(folder), tmp_path / folder)
    notebook = tmp_path / "notebooks" / "daily_radar.ipynb"
    notebook.write_text(notebook.read_text().replace("workspace = None", "workspace = '.'"))
    monkeypatch.setattr(contract, "shipped", lambda folder: tmp_path / folder)
    monkeypatch.setattr(checks, "RULES", {"Notebooks": contract.notebooks})
    ran = radar_cli("selftest")
    assert ran.code == 1
    assert "FAILED  daily_radar opens on a throwaway demo" in ran.out


def test_llm_asks_three_times_and_reports_a_flip(monkeypatch, radar_cli, workspace, serve):
    wavering = itertools.cycle(["core", "none"])

    def respond(request):
        if "pears" in request.user:
            return "No idea."
        q1 = next(wavering) if "Thoughts" in request.user else "core"
        return {"reason": "", "quote": "", "truth": "B", "q1": q1, "q2": True, "action": ""}

    monkeypatch.setattr(checks, "RULES", {})
    assert radar_cli("selftest", "--llm").code == 2
    server = serve(respond)
    workspace.write("models", models=[{"name": "live", "base_url": server.url}])
    ran = radar_cli("selftest", "--llm")
    assert re.findall(r"^  (same|FLIP|unknown)", ran.out, re.M) == ["same", "FLIP", "unknown"]
    assert len(server.requests) == len(workspace.sql("SELECT * FROM calls")) == 9
