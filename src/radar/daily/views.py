"""The digest as the blocks of a report."""

from collections import Counter

from radar import report
from radar.daily.digest import COST_WORDS, TRUTH_WORDS, U_MEANS, VALUE_WORDS, Digest
from radar.report import Blocks, Html
from radar.store.signals import Row

MAX_LISTED = 200


def opening(digest: Digest) -> Blocks:
    """The answer, what U means, the counts and each source's state."""
    return Blocks(
        report.opening(digest.outcome, digest.subtitle), _show("summary", digest.ledger, digest)
    )


def withdrawn(digest: Digest) -> Blocks:
    return Blocks(_show("titles", digest.retracted))


def internal(digest: Digest) -> Blocks:
    waiting = _show("titles", digest.following(internal=True), "Beyond today's budget")
    return Blocks(_show("cards", digest.section("internal")), waiting)


def picks(digest: Digest) -> Blocks:
    return Blocks(_show("cards", digest.section("picks")))


def pending(digest: Digest) -> Blocks:
    waiting = _show("titles", digest.following(internal=False), "Next in line")
    return Blocks(_show("cards", digest.section("pending")), waiting)


def thin(digest: Digest) -> Blocks:
    return Blocks(_show("briefs", digest.section("thin")))


def rest(digest: Digest) -> Blocks:
    rows = digest.section("rest")
    listed = _show("briefs", rows)
    return Blocks(listed and report.fold(f"{len(rows)} archived or rejected", listed))


def levels(digest: Digest) -> Blocks:
    """Today's signals by truth level and decision."""
    if not digest.rows:
        return Blocks()
    import altair as alt
    import polars as pl

    from radar.report import charts

    names = {level: f"{level} {words}" for level, words in TRUTH_WORDS.items()} | {
        "U": "U no answer"
    }
    colours = {
        "digest": charts.GREEN,
        "archive": charts.BLUE,
        "reject": charts.GREY,
        "pending": charts.ORANGE,
    }
    counted = Counter((names[row["truth_level"]], row["decision"]) for row in digest.rows)
    rows = [(*key, n) for key, n in sorted(counted.items())]
    frame = pl.DataFrame(rows, schema=["truth", "decision", "signals"], orient="row")
    used = {name: colour for name, colour in colours.items() if name in frame["decision"]}
    bars = (
        charts.data(frame)
        .mark_bar()
        .encode(
            alt.X("signals:Q", title="Signals").axis(tickMinStep=1, format="d", tickCount=5),
            alt.Y("truth:N", title=None).scale(domain=list(names.values())),
            alt.Color("decision:N", title=None).scale(domain=list(used), range=list(used.values())),
            tooltip=["truth:N", "decision:N", "signals:Q"],
        )
        .properties(height=150)
    )
    return Blocks(charts.chart(bars, "Today's signals by truth level and decision"))


def feedback(digest: Digest) -> Blocks:
    """Agreement with labels, and each source's weight."""
    if not digest.judge:
        return Blocks()
    said = digest.agreement
    if not (digest.accuracy.judged or digest.accuracy.undetermined):
        said = ["Value accuracy is unknown: no person has labelled this version's signals.", *said]
    weights = [
        {"Source": row["source"], "Weight": row["weight"], "Verdicts behind it": row["weighed"]}
        for row in digest.ledger
    ]
    return Blocks(*map(report.paragraph, said), report.table(weights))


def whole(digest: Digest) -> Blocks:
    sections = {
        "Withdrawn": withdrawn,
        "Internal review": internal,
        "Picks": picks,
        "Not judged yet": pending,
        "Relevant, but thinly supported": thin,
        "The rest": rest,
    }
    blocks = opening(digest).blocks
    for heading, view in sections.items():
        if shown := view(digest).blocks:
            blocks += [Html("<h2>{}</h2>").format(heading), *shown]
    return Blocks(*blocks)


def _show(view: str, rows: list[Row], about: object = None) -> Html | None:
    if not rows:
        return None
    return report.template(
        __package__,
        "digest.html",
        view=view,
        rows=rows[:MAX_LISTED],
        more=max(len(rows) - MAX_LISTED, 0),
        about=about,
        words=TRUTH_WORDS | VALUE_WORDS | COST_WORDS | {"U": "not judged"},
        u_means=U_MEANS,
    )
