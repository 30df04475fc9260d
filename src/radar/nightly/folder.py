"""Which files a night takes from its folder, and grading them."""

import datetime as dt
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from radar.errors import RadarError
from radar.hashing import file_hash
from radar.llm import Tally
from radar.nightly import records as nightly
from radar.nightly.doubts import doubts
from radar.nightly.retries import ask_again, given_up, waiting
from radar.nightly.steps import DEFAULTS, Settings, attempt, skipped
from radar.outcome import Doubt, Outcome, count, listing, worst_exit
from radar.panel.grade import Grading, grade
from radar.store import batches, panels
from radar.workspace import Workspace

# What systems, editors, archivers and people leave in a folder.
_HIDDEN = re.compile(
    r"[.~#].*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|readme(\.(md|txt|rst))?", re.IGNORECASE
)
_BACKUP = re.compile(r".*(~|\.(bak|backup|old|orig|save|swp)\d*(\..*)?)", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"(.*?)\.(part|partial|filepart|crdownload|download|incomplete|tmp|temp)(\.[a-z]+)?",
    re.IGNORECASE,
)
# What file managers, sync tools and people add to a copy's name.
_COPY = re.compile(
    r"^copy of |[ _-]+(copy( \(?\d+\)?)?|backup|bak|checkpoint)(?=\.[^.]+$)"
    r"| \([^(]*conflicted copy[^)]*\)",
    re.IGNORECASE,
)
# A download that has not moved for this many seconds is not going to finish.
STALLED = 6 * 3600


def grade_folder(home: Workspace, date: dt.date, settings: Settings) -> Outcome:
    """Grade each file whose content is new, then ask again about the U rows that still count."""
    folder = home.root / settings.folder
    files, passed_over, stalled = _sort_out(folder)
    with home.store(create=False) as store:
        seated, finished = panels.seated(store), nightly.finished(store)
    if not folder.is_dir() and settings.folder != DEFAULTS.folder:
        missing = [f"params/nightly.yaml names the folder {folder}, which does not exist."]
    elif not files and not seated:
        return skipped("there is no panel yet")
    else:
        missing = []
    before, taken = given_up(home), _Folder(home, date, settings, finished, Grading(Tally()))
    tried = {path: attempt("", partial(taken.take, path)) for path in files}
    taken.add(ask_again(home, date))
    lost = given_up(home)

    alerts = missing + [
        f"{path.relative_to(folder)} was not graded: {why}"
        for path, outcome in tried.items()
        for why in outcome.attention
    ]
    alerts += [f"{name} was not graded: it was never finished." for name in stalled]
    tally, whole = taken.total.tally, taken.total.outcome
    alerts += [*taken.warnings, *tally.alerts()]
    if lost > before:
        alerts.append(
            f"Given up on {count(lost - before, 'U verdict')} that the judge failed on again and "
            "again. `radar export gradings` has the reasons, and `radar grade FILE` asks anew."
        )
    notes = taken.notes + [line for line in tally.problems() if line not in alerts]
    if lost:
        notes.append(
            f"Given up on {count(lost, 'earlier U verdict')}: `radar grade FILE` asks again."
        )
    if not tally.calls and (due := waiting(home, date)):
        said = f"The next night asks again about {count(due, 'U verdict')}"
        notes.append(f"{said}; `radar grade FILE` asks now.")
    if passed_over:
        notes.append(f"Passed over as backups or unfinished: {listing(passed_over)}.")
    headline = f"Nothing was graded from {settings.folder}/."
    if taken.new or tally.calls:
        headline = (
            f"{count(taken.new, 'new or changed file')} in {settings.folder}/. {whole.headline}"
        )
    codes = [whole.exit_code, 2 if missing else 0, *(o.exit_code for o in tried.values())]
    return Outcome(
        "", headline, "", tuple(alerts), worst_exit(codes), whole.simulated, notes=tuple(notes)
    )


def _sort_out(folder: Path) -> tuple[list[Path], list[str], list[str]]:
    """The files to take, the names of those passed over, and those of stalled downloads."""

    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    files, passed_over, stalled = [], [], []
    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = [f for f in folders if not any(p.fullmatch(f) for p in (_HIDDEN, _BACKUP))]
        for path in (Path(parent, name) for name in names if not _HIDDEN.fullmatch(name)):
            name, unfinished = str(path.relative_to(folder)), _UNFINISHED.fullmatch(path.name)
            original = _COPY.sub("", path.name)
            if unfinished and _stalled(path) and unfinished.expand(r"\1\3") not in names:
                stalled.append(name)
            elif unfinished or _BACKUP.fullmatch(path.name) or path.name != original in names:
                passed_over.append(name)
            else:
                files.append(path)
    # Of two with one content the first is graded, so `run.csv` comes before `run (1).csv`.
    files.sort(key=lambda path: (path.with_suffix(""), path.suffix))
    return files, sorted(passed_over), sorted(stalled)


def _stalled(path: Path) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime > STALLED


@dataclass
class _Folder:
    """What the night's files have added up to so far."""

    home: Workspace
    date: dt.date
    settings: Settings
    finished: list[tuple[str, str]]
    total: Grading
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    new: int = 0

    def take(self, path: Path) -> Outcome:
        """Grade a file if its content is new. It is finished once every call has been made."""
        name, content = batches.name_of(path, self.home.root), file_hash(path)
        if name not in dict(self.finished) and any(content == h for _, h in self.finished):
            self._finish(name, content)
        if self._known(name, content) or not self._sound(path, content):
            return skipped("it has been graded")
        options = self.settings.model_dump(include={"route", "sample"})
        options["replaces"] = self._former_names(name)
        run = partial(grade, path, **options, date=self.date, workspace=self.home.root)
        if self._resaved(name, partial(run, dry_run=True)):
            self._finish(name, content)
            return skipped("no cell has changed")
        graded = run()
        self.add(graded)
        self.new += 1
        for note in graded.notes:
            (self.warnings if isinstance(note, Doubt) else self.notes).append(
                note if path.name in note else f"{path.name}: {note}"
            )
        if not graded.tally.unasked:
            self._finish(name, content)
        return Outcome("", graded.outcome.headline, "")

    def add(self, graded: Grading) -> None:
        tally, replaced = self.total.tally + graded.tally, self.total.replaced + graded.replaced
        self.total = Grading(tally, judges=graded.judges, replaced=replaced)

    def _finish(self, name: str, content: str) -> None:
        with self.home.store() as store:
            nightly.finish(store, name, content, self.date)
        self.finished.append((name, content))

    def _former_names(self, name: str) -> list[str]:
        """The graded files that are gone, and whose last content this one had: it was renamed."""
        last = dict(self.finished)
        with self.home.store(create=False) as store:
            graded = set(batches.history(store).filter(kind="grade")["name"])
        same = (old for old in last if last[old] == last.get(name) and old in graded)
        return [old for old in same if not (self.home.root / old).exists()]

    def _known(self, name: str, content: str) -> bool:
        """Whether it is as the night last saw it, or retracted."""
        if content == dict(self.finished).get(name):
            return True
        with self.home.store(create=False) as store:
            return batches.is_retracted(store, name, content)

    def _resaved(self, name: str, rehearse: Callable[[], Grading]) -> bool:
        """Whether only its bytes are new. That must not undo a retraction or a correction."""
        with self.home.store(create=False) as store:
            versions = batches.history(store).filter(kind="grade", name=name)["hash"]
        if versions.is_empty() or not (intake := rehearse().intake) or not intake.resaved:
            return False
        return bool(intake.revived) or (name, versions[-1]) in self.finished

    def _sound(self, path: Path, content: str) -> bool:
        """A doubtful file is refused, until it is mended or someone has graded it by hand."""
        tasks = self.home.tasks()
        with self.home.store(create=False) as store:
            asked = {task for task in tasks if nightly.last_had_input(store, task)}
            by_hand = content in batches.history(store).filter(kind="grade")["hash"]
        try:
            found = doubts(path, tasks, asked)
        except RadarError as error:
            found = [str(error)]
        if file_hash(path) != content:
            raise RadarError("It is still being written. The next night takes it.")
        if found and not by_hand:
            advice = "Nothing was paid. Mend it, move it out, or settle it with `radar grade FILE`."
            raise RadarError(" ".join([*found, advice]))
        return not found
