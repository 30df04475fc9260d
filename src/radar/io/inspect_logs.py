"""Inspect's logs as rows of gradings: one for each sample, scorer and vote."""

import io
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from radar.errors import RadarError

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

Json = dict[str, Any]

# N is Inspect's "no answer", which its own totals count as incorrect.
_LETTERS = {"C": 1, "P": 0.5, "I": 0, "N": 0}


def from_archive(data: bytes) -> list[Json]:
    """The gradings of an `.eval` file. A run that did not finish has only its journal's header."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = dict.fromkeys(archive.namelist())
            header = "header.json" if "header.json" in names else "_journal/start.json"
            samples = (n for n in names if n.startswith("samples/") and n.endswith(".json"))
            return gradings(
                json.loads(archive.read(header)), (json.loads(archive.read(n)) for n in samples)
            )
    except (zipfile.BadZipFile, ZstdError) as error:
        raise ValueError(error) from None


def gradings(log: Json, samples: Iterable[Json]) -> list[Json]:
    """A grading that failed, or that a failed call left out, has no score."""
    try:
        rows = list(_gradings(log["eval"], [_brief(sample) for sample in samples]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"this Inspect log has a form that radar does not know ({error})"
        ) from None
    if not rows:
        raise RadarError("this Inspect log holds no scored samples. Run `inspect score` on it.")
    return rows


def _brief(sample: Json) -> Json:
    """A sample without its transcript, which is most of a log."""
    output = sample.get("output") or {}
    replies = [choice["message"] for choice in output.get("choices") or ()]
    return {
        "item": sample["id"],
        "model": output.get("model"),
        "input": _text(sample.get("input")),
        "output": output.get("completion") or _text(replies[:1]) or None,
        "reference": _text(sample.get("target")),
        "scores": sample.get("scores") or {},
        "error": (sample.get("error") or {}).get("message"),
    }


def _text(content: Any) -> str:
    """The words of a string, a message, a part of one, or a list of those."""
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        return _text(content.get("content") or content.get("text"))
    return str(content or "")


def _gradings(run: Json, samples: list[Json]) -> Iterator[Json]:
    scorers = _scorers(run, samples)
    several_rubrics = len({kind for kind, _ in scorers.values()}) > 1
    model = next((s["model"] for s in samples if s["model"]), _short(run.get("model")))
    for key, (kind, judges) in scorers.items():
        task = f"{run['task']}/{kind}" if several_rubrics else run["task"]
        values = (s["scores"][key].get("value") for s in samples if key in s["scores"])
        parts = list(dict.fromkeys(part for v in values if isinstance(v, dict) for part in v))
        for sample in samples:
            row = {name: sample[name] for name in ("item", "input", "output", "reference")}
            row |= {"task": task, "model": sample["model"] or model, "date": run.get("created")}
            for judge, value, reason in _votes(sample, key, judges):
                for part in parts or [None]:
                    score = value.get(part) if isinstance(value, dict) else value
                    yield row | {
                        "task": f"{task}/{part}" if part else task,
                        "judge": judge,
                        "score": _LETTERS.get(score, score) if isinstance(score, str) else score,
                        "reason": reason,
                    }


def _scorers(run: Json, samples: list[Json]) -> dict[str, tuple[str, list[str]]]:
    """For each key of a sample's scores: the scorer's name, and its judges' names."""
    declared: dict[str, Json] = {}
    times = Counter[str]()
    for scorer in run.get("scorers") or ():
        name = scorer["name"].rsplit("/", 1)[-1]
        declared[f"{name}{times[name] or ''}"] = scorer | {"name": name}
        times[name] += 1
    used = dict.fromkeys(key for sample in samples for key in sample["scores"])
    scorers, seen = {}, Counter[tuple[str, str]]()
    for key in declared | used if used or any(s["error"] for s in samples) else ():
        scorer = declared.get(key, {"name": key})
        models = (scorer.get("options") or {}).get("model") or _grader(samples, key) or key
        judges = []
        for judge in map(_short, models if isinstance(models, list) else [models]):
            seen[scorer["name"], judge] += 1
            nth = seen[scorer["name"], judge]
            judges.append(judge if nth == 1 else f"{judge} #{nth}")
        scorers[key] = scorer["name"], judges
    return scorers


def _grader(samples: list[Json], key: str) -> str | None:
    """The model that answered a scorer which names none."""
    for sample in samples:
        for message in (sample["scores"].get(key, {}).get("metadata") or {}).get("grading") or ():
            if isinstance(message, dict) and message.get("model"):
                return str(message["model"])
    return None


def _short(model: Any) -> str:
    """A model's name without its provider, as a sample's output gives it."""
    return str(model["model"] if isinstance(model, dict) else model).rsplit("/", 1)[-1]


def _votes(sample: Json, key: str, judges: list[str]) -> list[tuple[str, Any, str | None]]:
    """Each judge's score and reason."""
    score = sample["scores"].get(key)
    if score is None:
        return [(judge, None, sample["error"]) for judge in judges]
    votes = ((score.get("metadata") or {}).get("panel") or {}).get("votes") or ()
    if len(judges) > 1 and len(votes) == len(judges):
        # The log keeps one explanation for a whole panel, and does not say whose it is.
        return [(judge, vote, None) for judge, vote in zip(judges, votes, strict=True)]
    return [(" + ".join(judges), score.get("value"), score.get("explanation"))]
