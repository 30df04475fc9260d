import html
import json
import re
import string
from urllib.parse import quote, quote_plus, unquote

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import radar
from radar import secrets
from radar.models import Model
from radar.panel.seating import set_panel
from radar.secrets import write_atomically
from tests.provider import Reply, chat


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", {})


def in_json(text):
    return json.dumps(text)[1:-1]


ESCAPINGS = [
    in_json,
    lambda text: in_json(text).replace("/", "\\/"),
    lambda text: re.sub("[+=&'<]", lambda found: f"\\u{ord(found[0]):04X}", in_json(text)),
    quote,
    lambda text: quote(text, safe=""),
    quote_plus,
    lambda text: re.sub("%..", lambda found: found[0].lower(), quote(text, safe="")),
]
TOTAL = [
    lambda text: "".join(f"\\u{ord(c):04x}" for c in text),
    lambda text: "".join(f"%{octet:02X}" for octet in text.encode()),
    html.escape,
]
tails = st.text(string.ascii_letters + string.digits + "/+=-_.:&'\"\\ %é", min_size=6, max_size=20)
escapings = st.lists(st.sampled_from(ESCAPINGS), max_size=3) | st.tuples(
    st.sampled_from(TOTAL), st.sampled_from([str, in_json])
)


@given(tails, escapings)
def test_a_secret_is_masked_in_any_escaping(tail, steps):
    secrets._known.clear()
    secrets.remember(text := f"k{tail}9")
    for escape in steps:
        text = escape(text)
    assert secrets.scrub(f"Bad key {text} was sent.") == "Bad key [secret] was sent."


@given(st.text())
def test_other_text_is_left_alone_and_json_stays_json(text):
    secrets.remember("/sk/live+0123456789")
    assert secrets.scrub(text) == text
    scrubbed = secrets.scrub(json.dumps([text + "/sk/live+0123456789"]).replace("/", "\\/"))
    assert json.loads(scrubbed)[0].endswith("[secret]")


def test_credentials_are_secrets_and_settings_are_not(monkeypatch):
    monkeypatch.setenv("GATE", "from-the-environment")
    monkeypatch.setenv("TEAM_WEBHOOK", "https://hooks.example/services/T1/B2/abcdefghijklmnopqr")
    monkeypatch.setenv("HTTPS_PROXY", "http://kit:proxy%2Fword@127.0.0.1:9")
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    monkeypatch.setenv("LOCAL", "anything")
    secrets.remember_environment()
    Model(name="local", api_key_env="LOCAL")
    Model(
        name="j",
        base_url="https://me:pass-word@a.example/v1?api-version=2024-10-21&key=in/a+query",
        headers={
            "X-Gate": "${GATE}",
            "Authorization": "Bearer literal-token",
            "X-Title": "Our app",
        },
    )
    hidden = "from-the-environment abcdefghijklmnopqr proxy/word pass-word in/a+query literal-token"
    assert set(secrets.scrub(hidden).split()) == {"[secret]"}
    kept = "2024-10-21 Our app postgres anything a.example"
    assert secrets.scrub(kept) == kept


def test_a_saved_file_holds_no_secret(tmp_path):
    secrets.remember("sk/0123456789")
    write_atomically(tmp_path / "page.html", "<a href='?k=sk%2F0123456789'>")
    assert (tmp_path / "page.html").read_text() == "<a href='?k=[secret]'>"


def test_no_echo_of_a_secret_reaches_a_file_an_export_or_a_stream(
    workspace, serve, radar_cli, monkeypatch
):
    key, token = "AKIA/first+half=second/half", "gate/keeper+of=the/door"
    monkeypatch.setenv("HOUSE", key)
    monkeypatch.setenv("GATE", token)
    spellings = [escape(secret) for escape in [str, *ESCAPINGS, *TOTAL] for secret in (key, token)]

    def respond(asked):
        n = int(asked.parts["input"])
        if n == len(spellings) * 2:
            return Reply(f'{{"error": {{"message": "Bad key {spellings[4]}"}}}}', 401)
        if n % 2:
            return Reply(f'{{"error": {{"message": "Refused {spellings[n // 2]}"}}}}', 400)
        return chat({"reason": f"It prints {spellings[n // 2]}", "score": 3}, key)

    entry = {"name": "j", "base_url": serve(respond).url, "api_key_env": "HOUSE", "concurrency": 1}
    workspace.write("models", models=[entry | {"headers": {"x-gate": "$GATE"}}])
    workspace.write("tasks", tasks={"qa": {"scale": [1, 5], "rubric": "Is it right?"}})
    set_panel(["j"])
    items = [str(n) for n in range(len(spellings) * 2 + 1)]
    outputs = {"item": items, "model": "m", "input": items, "output": f"Use {key}", "note": token}
    pl.DataFrame(outputs).write_csv("out.csv")
    runs = [radar_cli("grade", "out.csv"), radar_cli("grade", "out.csv", "--json")]
    runs += [radar_cli("export", table) for table in ("calls", "gradings", "outputs")]
    assert radar.read().gradings["score"].count() == len(spellings)
    written = [path.read_bytes().decode("latin-1") for path in workspace.outputs.rglob("*.*")]
    for text in [*written, *(ran.out + ran.err for ran in runs)]:
        plain = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), unquote(text))
        assert not re.search("AKIA|keeper", plain)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx", "sheet.parquet", "sheet.jsonl"])
def test_a_sheet_for_labellers_holds_no_secret(workspace, name):
    secrets.remember(key := "sk-made-up-0123456789abcdef")
    rows = [{"item": n, "judge": "j", "score": 1 + n % 5, "output": f"KEY={key}"} for n in range(9)]
    radar.sample(5, rows, to=name)
    readers = {"csv": pl.read_csv, "xlsx": pl.read_excel, "parquet": pl.read_parquet}
    sheet = readers.get(name.partition(".")[2], pl.read_ndjson)(name)
    assert set(sheet["output"]) == {"KEY=[secret]"}
