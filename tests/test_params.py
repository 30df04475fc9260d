import datetime as dt
import re

import pytest

from radar.errors import RadarError
from radar.models import Model
from radar.params import checked
from radar.workspace import shipped


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models:\n- {name: a, timout: 5}", r"models.yaml.*entry 1.*'timout'.*mean 'timeout'"),
        ("modles: []", r"'modles'.*mean 'models'"),
        ("models:\n- {lab: a}", r"entry 1, name"),
        ("models:\n- {name: a, concurrency: many}", r"concurrency.*integer"),
        ("models:\n- {name: a}\n- {name: a}", r"models.yaml.*'a'"),
        ("models:\n- name: a\n  name: b", r"(?s)'name'.*line 3"),
        ("models:\n\t- name: a", r"(?s)not valid YAML.*line 2"),
        ("- name: a", r"key: value"),
        ("models:\n- {name: a, base_url: 'localhost:80'}", r"base_url"),
        ("models:\n- {name: a, api_key_env: sk-secret}", r"^(?!.*secret).*api_key_env"),
        ("models:\n- {name: a, request: {stream: true}}", r"'stream'"),
        ("models: !!python/object/apply:os.getcwd []", r"not valid YAML"),
        ("a: " + "[" * 5000, r"not valid YAML"),
        ("#" * 1_100_000, r"over 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_file_is_named_with_its_fault(workspace, text, message):
    workspace.params.mkdir()
    (workspace.params / "models.yaml").write_text(text)
    with pytest.raises(RadarError, match=message):
        workspace.models()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(workspace, encoding):
    workspace.params.mkdir()
    text = "tasks:\r\n  clarté: {scale: 1-5, rubric: Très clair}\r\n"
    (workspace.params / "tasks.yaml").write_bytes(text.encode(encoding))
    assert workspace.tasks()["clarté"].rubric == "Très clair"


def test_the_shipped_models_and_tasks_are_comments_that_are_valid_once_used(workspace):
    workspace.init()
    assert (workspace.models(), workspace.tasks()) == ({}, {})
    for name in ("models.yaml", "tasks.yaml"):
        text = (shipped("params") / name).read_text()
        (workspace.params / name).write_text(re.sub(r"(?m)^#(?=  )", "", text))
    assert len(workspace.models()) >= 7
    assert len(workspace.tasks()) == 2


def test_only_openais_own_address_takes_its_key_by_default(monkeypatch):
    with pytest.raises(RadarError, match="OPENAI_API_KEY"):
        Model(name="a").key()
    monkeypatch.setenv("OPENAI_API_KEY", "secret\n")
    assert Model(name="a").key() == "secret"
    assert Model(name="a", base_url="http://127.0.0.1:1/v1").key() is None


def test_papermills_strings_become_what_they_mean():
    @checked
    def job(flag: bool = True, date: dt.date | None = None, level: float = 0):
        return flag, date, level

    assert job("false", "2026-01-05", level="1e-3") == (False, dt.date(2026, 1, 5), 0.001)
    with pytest.raises(RadarError, match="date cannot be '01/05/2026'"):
        job(date="01/05/2026")


def test_a_key_pasted_for_its_variables_name_is_not_repeated():
    with pytest.raises(RadarError) as refused:
        Model(name="m", api_key_env="gsk_abc123SECRETabc123SECRET").key()
    assert "SECRET" not in str(refused.value)
