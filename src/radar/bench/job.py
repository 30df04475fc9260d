"""`radar bench`."""

from collections.abc import Sequence
from typing import Annotated, Any, Unpack

from pydantic import Field

from radar.bench.audit import Settings, audit
from radar.bench.result import FAIL_ON, Bench
from radar.outcome import failing
from radar.params import checked
from radar.read.reading import Reading, read


@checked
def bench(
    table: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    epsilon: Annotated[float, Field(ge=0, le=1)] = Settings.epsilon,
    min_items: Annotated[int, Field(ge=1)] = Settings.min_items,
    max_half_width: Annotated[float, Field(gt=0, allow_inf_nan=False)] = Settings.max_half_width,
    fail_on: str | Sequence[str] | None = None,
    **reading: Unpack[Reading],
) -> Bench:
    """Find which models are really better, and which judges not to trust.

    `table` is a path, several paths, a frame or an `Evidence`; by default, the workspace's store.
    `by` names columns to give scores and leaders for, slice by slice. `epsilon` is what the
    alternative annotator test allows a judge for being cheaper. A score gets no band under
    `min_items`, or beyond ± `max_half_width` points of a 1-10 scale. With `fail_on="serious"`, a
    serious concern about a judge makes the exit code 4. `radar.read` explains the other arguments.
    """
    failing(fail_on, FAIL_ON)
    columns = [by] if isinstance(by, str) else list(by or ())
    settings = Settings(columns, epsilon, min_items, max_half_width, fail_on)
    return audit(read(table, **reading), settings)
