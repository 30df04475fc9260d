"""A small file never takes gigabytes: it is refused before it is unpacked."""

import json
import struct
import zipfile

import polars as pl
import pytest
from xlsxwriter import Workbook

from radar import RadarError
from radar.read import limits
from radar.read.columns import Layout
from radar.read.loading import load

MANY = ",".join(f"c{n}" for n in range(100))


def workbook(path, rows, stray=None):
    with Workbook(path) as book:
        sheet = book.add_worksheet()
        for y, row in enumerate([["item", "judge", "score", "reason"], *rows]):
            sheet.write_row(y, 0, row)
        sheet.write_blank("XFD1048575", None, book.add_format({"bold": True}))
        if stray:
            sheet.write(stray, "x")
    return path


def test_a_far_cell_is_refused_only_if_it_holds_something(tmp_path):
    rows = [[1, "j", 3]]
    assert load(workbook(tmp_path / "styled.xlsx", rows), Layout())[0].rows.height == 1
    with pytest.raises(RadarError, match=r"1,048,576 rows and 16,384 columns. Delete the stray"):
        load(workbook(tmp_path / "stray.xlsx", rows, "XFD1048576"), Layout())


def shared_text(path):
    workbook(path, [[1, "j", 3, "x" * 32_000]] * 600)


def repeated_text(path):
    pl.select(item=pl.int_range(300), output=pl.lit("x" * 100_000)).write_parquet(path)


def many_rows(path):
    pl.select(item=pl.repeat(1, 300_000), score=3).write_parquet(path)


def short_rows(path):
    path.write_text(f"item,judge,score,{MANY}\n" + "1,j,3\n" * 30_000)


def wide_and_empty(path):
    path.write_text(f"item,{MANY}\n0{',3' * 100}\n" + "1,3\n" * 3000)


def old_workbook(path):
    extent = struct.pack("<HHIIHHH", 0x200, 14, 0, 65_536, 0, 256, 0)
    path.write_bytes(b"\xd0\xcf\x11\xe0" + extent)


def packed_log(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps({"eval": {"task": "t"}}))
        archive.writestr("samples/1.json", '{"messages": [' + "{}," * 700_000 + "{}]}")


@pytest.mark.parametrize(
    "write",
    [shared_text, repeated_text, many_rows, short_rows, wide_and_empty, old_workbook, packed_log],
)
def test_what_would_unpack_to_gigabytes_is_refused(tmp_path, monkeypatch, write):
    # A tenth of the allowance, so that the files are quick to make.
    monkeypatch.setattr(limits, "_ALLOWED", 65_000_000)
    write(tmp_path / "small")
    assert (tmp_path / "small").stat().st_size < 5e6
    with pytest.raises(RadarError, match="GB of memory"):
        load(tmp_path / "small", Layout(wide="judges"))
