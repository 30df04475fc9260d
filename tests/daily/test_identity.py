"""A post is known by its GUID and its link, and either may change."""

import sqlite3

import pytest

from radar.daily.identity import post_id
from radar.store import database

POST = {"title": "A", "link": "/a", "guid": "1", "text": "One.", "day": 1}


def publish(daily, *changes):
    items = ""
    for post in (POST | change for change in changes):
        guid = post["guid"] and f"<guid isPermaLink='false'>{post['guid']}</guid>"
        items += (
            f"<item><title>{post['title']}</title><link>https://example.org{post['link']}</link>"
            f"{guid}<description>{post['text']}</description>"
            f"<pubDate>{post['day']} Mar 2026 08:00:00 GMT</pubDate></item>"
        )
    (daily.workspace.root / "f.xml").write_text(f"<rss><channel>{items}</channel></rss>")
    daily.sources(blog="f.xml")


NEXT = {"title": "B", "text": "Two.", "day": 2}


@pytest.mark.parametrize(
    ("change", "new"),
    [
        ({"link": "/b"}, 0),
        ({"guid": "2"}, 0),
        ({"guid": "2", "text": "Edited."}, 0),
        ({"title": "B", "guid": ""}, 0),
        ({"title": "B", "link": "/b"}, 0),
        ({"link": "/b", "guid": "2"}, 0),
        (NEXT, 0),
        (NEXT | {"guid": "2"}, 1),
        (NEXT | {"guid": ""}, 1),
        (NEXT | {"link": "/b"}, 1),
        (NEXT | {"title": "A", "guid": "2"}, 1),
        (NEXT | {"title": "A", "guid": "2", "link": "/b"}, 1),
        ({"title": "B", "guid": "", "link": "/a#b"}, 1),
    ],
)
def test_what_a_change_makes_of_a_post(daily, change, new):
    counts = []
    for day, given in enumerate([{}, change, change], 1):
        publish(daily, given)
        counts.append(daily.run(day, budget=0).counts["New"])
    assert counts == [1, new, 0]


@pytest.mark.parametrize("shared", [("guid",), ("link",), ("guid", "link"), ("title", "link")])
def test_what_all_entries_share_tells_none_apart(daily, shared):
    def post(n):
        own = {"title": f"T{n}", "link": f"/{n}", "guid": f"g{n}", "text": f"Text {n}."}
        return {name: value for name, value in own.items() if name not in shared}

    counts = []
    for day in (1, 2, 3):
        publish(daily, post(day + 1), post(day))
        counts.append(daily.run(day, budget=0).counts["New"])
    assert counts == [2, 1, 1]


def test_a_changelog_with_no_text_or_date_has_a_post_for_each_release(daily):
    counts = []
    for day in (1, 2, 2):
        publish(daily, {"title": f"v{day}", "guid": f"v{day}", "text": "", "day": ""})
        counts.append(daily.run(len(counts) + 1, budget=0).counts["New"])
    assert counts == [1, 1, 0]


def test_one_link_from_two_sources_is_one_post(daily):
    link = "https://example.org/a"
    daily.feeds(
        blog=[daily.entry("A", link)],
        planet=[daily.entry("Blog: A", f"{link}?utm_source=planet", "An excerpt.")],
        relay=[daily.entry("A", f"{link}#atom"), daily.entry("B", f"{link}#b")],
    )
    assert daily.run().sources["new"].to_list() == [1, 0, 1]


def test_the_posts_of_a_format_1_store_do_not_come_back(daily, workspace):
    log = "https://example.org/log"
    stored = {
        post_id("https://example.org/a"): ("A", "https://example.org/a"),
        post_id(log, "v1"): ("One", f"{log}#1"),
        post_id(log, "v2"): ("Two", f"{log}#2"),
        post_id("", "r"): ("Relative", None),
    }
    workspace.outputs.mkdir(exist_ok=True)
    db = sqlite3.connect(workspace.store_path, isolation_level=None)
    for script in sorted((database.MIGRATIONS / "001").glob("*.sql")):
        db.executescript(script.read_text())
    db.executescript(f"PRAGMA user_version=1; PRAGMA application_id={database.APPLICATION_ID}")
    for signal, (title, url) in stored.items():
        db.execute("INSERT INTO signals VALUES (?, 'post', '2026-03-01')", (signal,))
        db.execute("INSERT INTO snapshots VALUES (?, ?)", (signal, f"Title: {title}\n\nOne."))
        row = (signal, "2026-03-01", "blog", signal, title, url, "2026-03-01")
        db.execute("INSERT INTO editions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1, 0)", row)
    db.close()
    publish(
        daily,
        {"title": "A, edited"},
        {"title": "One, edited", "link": "/log#1", "guid": "v1"},
        {"title": "Two", "link": "/log#2", "guid": "v2"},
        {"title": "Three", "link": "/log#3", "guid": "v3"},
        {"title": "Relative", "link": "/r", "guid": "r"},
    )
    digest = daily.run(2)
    assert (
        digest.verdicts.filter(~digest.verdicts["signal"].is_in([*stored]))["title"].item()
        == "Three"
    )
    assert digest.counts["New"] == 1
