"""Other tools' files as radar's rows. Each adapter gives outputs, each with its verdicts."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from radar.errors import RadarError
from radar.read.adapters import alpaca_eval, fastchat, inspect_logs, promptfoo
from radar.read.adapters.common import Json, Sample


class Adapter(Protocol):
    TOOL: str

    def matches(self, record: Json) -> bool: ...

    def samples(self, records: Iterable[Json]) -> Iterator[Sample]: ...


_ADAPTERS: tuple[Adapter, ...] = (inspect_logs, promptfoo, fastchat, alpaca_eval)


def find(record: Any) -> Adapter | None:
    """The adapter for a file that begins with this record."""
    return next((a for a in _ADAPTERS if isinstance(record, dict) and a.matches(record)), None)


def rows(adapter: Adapter, records: Iterable[Json], verdicts: bool) -> Iterator[Json]:
    """A row for each verdict, or for each output of a run that nothing has graded."""
    try:
        samples = list(adapter.samples(records))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise RadarError(
            f"it looks like {adapter.TOOL}'s, but a part is missing or has a form that radar does "
            f"not know ({error!s:.100}). Check that it is whole."
        ) from None
    if not samples:
        raise RadarError(f"it holds {adapter.TOOL}'s totals, but no samples. Save it with them.")
    if verdicts and any(given for _, given in samples):
        return (output | verdict for output, given in samples for verdict in given)
    return (output for output, _ in samples)
