"""A fetched table's rows, as text."""

from radar.daily.snapshot import line
from radar.daily.sources.web import Failure, Page
from radar.errors import RadarError
from radar.read.files import parse_table
from radar.secrets import scrub


def rows(page: Page) -> list[dict[str, str]]:
    if not page.whole:
        raise Failure("truncated", "the transfer broke off")
    if page.data.lstrip().startswith(b"<"):
        raise Failure("not_a_table", "it is a web page; give the address of the table's file")
    try:
        table = parse_table(page.data, page.file_name)
    except RadarError as error:
        raise Failure("not_a_table", str(error)) from None
    return [
        {line(name): scrub(cell or "").strip() for name, cell in row.items()}
        for row in table.iter_rows(named=True)
    ]
