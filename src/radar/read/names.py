"""The columns that radar knows by name."""

import re

# From an adapter: what a verdict grades within its task, and the prompt or solver of the run.
ASPECT, SETTINGS = "task:aspect", "extra:settings"

# radar's own exports and label sheets also carry the second group, so that they import back whole.
VERDICT = (
    *("task", "item", "judge", "date", "cluster", "reason", "judge_kind", "judge_lab"),
    *("judge_mode", "judge_version", "judge_model", "purpose", "u_reason", "task_version", "scale"),
)
SIDE = ("model", "model_lab", "output", "output_key")
SIDES = {
    x: dict(
        zip(SIDE, (f"model_{x}", f"model_{x}_lab", f"output_{x}", f"output_key_{x}"), strict=True)
    )
    for x in "ab"
}
PROMPT = ("input", "context", "reference")

GRADINGS = (*VERDICT, *SIDE, *PROMPT, "score", "route")
COMPARISONS = (
    *(*VERDICT, *SIDES["a"].values(), *SIDES["b"].values(), *PROMPT),
    *("winner", "share_a", "ordered"),
)
OUTPUTS = ("task", "item", "date", "cluster", *SIDE, *PROMPT)
COLUMNS = {"gradings": GRADINGS, "comparisons": COMPARISONS, "outputs": OUTPUTS}
KNOWN = frozenset((*GRADINGS, *COMPARISONS))


def plain(header: str) -> str:
    """A header as radar spells it: "Judge Kind" is `judge_kind`."""
    return re.sub(r"[\s_-]+", "_", header.strip().lower())


def literal(header: str) -> str:
    """`*` and `^…$` are put in brackets, as polars would take them for patterns."""
    return f"({header})" if re.fullmatch(r"\*|\^.*\$", header.strip(), re.DOTALL) else header
