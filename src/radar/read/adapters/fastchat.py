"""FastChat's MT-Bench judgments: `*_single.jsonl` and `*_pair.jsonl`."""

import re
from collections.abc import Iterable, Iterator

from radar.read.adapters import Json, Sample, own_columns, whole
from radar.read.records import chat_or_json

TOOL = "FastChat"
_USED = (
    *("question_id", "judge", "tstamp", "model", "score", "user_prompt", "judgment"),
    *("model_1", "model_2", "m1_score", "m2_score"),
    *(f"g{game}_{field}" for game in "12" for field in ("winner", "user_prompt", "judgment")),
)


def matches(record: Json) -> bool:
    single = {"model", "score"} <= record.keys() and isinstance(record.get("judge"), list)
    return "question_id" in record and (single or {"g1_winner", "g2_winner"} <= record.keys())


def samples(records: Iterable[Json]) -> Iterator[Sample]:
    for record in records:
        judge, question, turn = record["judge"], record["question_id"], record.get("turn")
        # Each turn is an item, and a question's turns are not independent.
        row = own_columns(record, *_USED) | {
            "item": f"{whole(question)}/{whole(turn or 1)}",
            "cluster": question,
            "date": record.get("tstamp"),
            # A model answered each question once, whenever each judge came to it.
            "run": "1",
        }
        # The judge is a pair: its model, and the prompt for that kind of question.
        verdict = {"judge": judge[0] if isinstance(judge, list) else judge}
        if "g1_winner" in record:
            yield row, [verdict | _game(record, *order) for order in ("12", "21")]
            continue
        score = record["score"]
        row |= {"model": record["model"]} | _texts(record.get("user_prompt") or "", "")
        verdict |= {
            "score": None if score == -1 else score,
            # The prompt asks for 1 to 10, but FastChat's means count a 0.
            "scale": "0-10" if score == 0 else "1-10",
            "reason": record.get("judgment"),
        }
        yield row, [verdict]


def _game(record: Json, first: str, second: str) -> Json:
    """Game 1 showed `model_1` first, and game 2 `model_2`. A winner is a model, not a place."""
    prompt = record.get(f"g{first}_user_prompt") or ""
    a, b = _texts(prompt, "A"), _texts(prompt, "B")
    shares = {f"model_{first}": 1.0, f"model_{second}": 0.0, "tie": 0.5}
    failed = -1 in (record.get("m1_score"), record.get("m2_score"))
    return {
        "model_a": record[f"model_{first}"],
        "model_b": record[f"model_{second}"],
        "share_a": None if failed else shares.get(record[f"g{first}_winner"]),
        # A pair that was decided from two single scores was never shown side by side.
        "ordered": "m1_score" not in record,
        "reason": record.get(f"g{first}_judgment"),
        "input": a.get("input"),
        "reference": a.get("reference"),
        "output_a": a.get("output"),
        "output_b": b.get("output"),
    }


def _texts(prompt: str, side: str) -> Json:
    """The question and one side's answer, which the file holds only inside the judge's prompt."""
    texts: Json = {"reference": _between(prompt, "Reference Answer")}
    if talk := _between(prompt, f"Assistant {side or 'A'}'s Conversation with User"):
        turns = re.split(r"(?:^|\n\n)### (?:User|Assistant [AB]):\n", talk)[1:]
        if len(turns) != 4:
            return {}
        # Only the first question comes before the models differ, so the rest is the output.
        roles = ("assistant", "user", "assistant")
        rest = [{"role": role, "content": t} for role, t in zip(roles, turns[1:], strict=True)]
        return texts | {"input": turns[0], "output": chat_or_json(rest)}
    question = prompt.partition("Question]\n")[2].partition("\n\n[The Start of ")[0]
    answer = _between(prompt, f"Assistant {side}".strip() + "'s Answer")
    return {} if answer is None else texts | {"input": question, "output": answer}


def _between(prompt: str, name: str) -> str | None:
    for opening, closing in (("[", "]\n"), ("<|", "|>\n\n")):
        rest = prompt.partition(f"The Start of {name}{closing}")[2]
        gap = "\n" * closing.count("\n")
        inside, found, _ = rest.rpartition(f"{gap}{opening}The End of {name}")
        if found:
            return inside
    return None
