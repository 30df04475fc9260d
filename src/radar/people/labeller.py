"""The form for labelling. It is sent no model's name, no judge's score and no one else's label."""

import re
from collections.abc import Callable
from typing import Any

import polars as pl

from radar.evidence import Evidence
from radar.evidence.tasks import Scale
from radar.explore.widget import Fields, Panel, turns
from radar.people.labels import Labels, score_on

# What tells a simulated judge a fictional output's quality and writer.
_MARK = re.compile(r" ?\[simulated: quality [^\]]*\]")


class Labeller(Panel):
    """`place` is the row of the sheet that is shown; past the last, nothing is left."""

    template = "labeller.html"

    def __init__(
        self,
        sheet: pl.DataFrame,
        evidence: Evidence,
        labels: Labels,
        given: Callable[[], pl.DataFrame],
        label: Callable[..., str],
        by: str,
    ) -> None:
        super().__init__()
        self._ids, self._tasks = sheet["output_id"].to_list(), sheet["task"].to_list()
        self._evidence, self._labels, self._given, self._label = evidence, labels, given, label
        self.by, self.place, self.sharing = "", 0, False
        self._mine: dict[int, tuple[float, str | None]] = {}
        self._others: set[int] = set()
        texts = evidence.texts(self._ids).drop_nulls("output")
        self._textless = set(self._ids).difference(texts["output_id"])
        if by:
            self.act("begin", by=by)
        self.draw()

    def do_begin(self, _: None, fields: Fields) -> None:
        self.by = self._labels.person(fields["by"], self._evidence.only(self._tasks[0]))
        self._look()
        self._advance(max((n for n, id_ in enumerate(self._ids) if id_ in self._mine), default=-1))

    def do_leave(self, _: None, __: Fields) -> None:
        self.by = ""

    def do_share(self, _: None, __: Fields) -> None:
        self.sharing = not self.sharing
        self._look()
        self._advance(self.place - 1)

    def do_go(self, place: int, _: Fields) -> None:
        """Go to the nearest output with a text; past the end, go round to what was skipped."""
        onward = range(place, len(self._ids)) if place > self.place else range(place, -1, -1)
        if readable := [n for n in onward if self._ids[n] not in self._textless]:
            self.place = readable[0]
        elif place > self.place:
            self._advance(-1)

    def do_score(self, given: tuple[int, str | None], fields: Fields) -> None:
        """The page names the place that it shows, and the score of its button, if it has one."""
        place, score = given[0], given[1] or fields["score"]
        self.said = self._label(self._ids[place], score, by=self.by, reason=fields["reason"])
        scale = self._evidence.tasks[self._tasks[place]].scale
        self._mine[self._ids[place]] = score_on(scale, score), fields["reason"]
        if self.sharing:
            self._look()
        self._advance(place)

    def _look(self) -> None:
        given, own = self._given(), pl.col("judge") == self.by
        mine = given.filter(own)["output_id", "score", "reason"].rows()
        self._mine = {output: (score, reason) for output, score, reason in mine}
        self._others = set(given.filter(~own)["output_id"])

    def _advance(self, after: int) -> None:
        done = self._mine.keys() | self._textless | (self._others if self.sharing else set())
        left = [n for n, output in enumerate(self._ids) if output not in done]
        self.place = min(left, key=lambda n: (n <= after, n), default=len(self._ids))

    def shown(self) -> dict[str, Any]:
        values = {"by": self.by, "place": self.place, "total": len(self._ids), "task": None}
        values |= {"sharing": self.sharing, "mine": len(self._mine)}
        values |= {"others": len(self._others - self._mine.keys()), "textless": len(self._textless)}
        if not self.by or self.place == len(self._ids):
            return values
        output, name = self._ids[self.place], self._tasks[self.place]
        found = self._evidence.texts([output]).drop("output_id").to_dicts()
        texts = {key: text for row in found for key, text in row.items() if text is not None}
        if self._evidence.simulated:
            texts = {key: _MARK.sub("", text) for key, text in texts.items()}
        task = self._evidence.tasks[name]
        return values | {
            "name": name,
            "task": task,
            "texts": {key: turns(text) for key, text in texts.items() if text or key == "output"},
            "choices": _choices(task.scale),
            "earlier": self._mine.get(output, (None, None)),
        }


def _choices(scale: Scale) -> list[tuple[int, str, str]]:
    """Each score with its words and its keys, on a scale short enough for one key a score."""
    if scale.binary:
        return [(0, "fail", "f 0"), (1, "pass", "p 1")]
    low, high = int(scale.low), int(scale.high)
    whole = (low, high) == (scale.low, scale.high)
    # On 0 to 1, scores are fractions. On 1 to 10, the key 0 stands for 10.
    if whole and low >= 0 and high <= 10 and 1 < high - low < 10:
        return [(score, str(score), str(score % 10)) for score in range(low, high + 1)]
    return []
