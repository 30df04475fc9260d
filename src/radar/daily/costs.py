"""Q3: what a snapshot says that it costs to use the thing, against the reader's limits."""

import re
from collections.abc import Iterator

from radar.daily.settings import Limits
from radar.daily.snapshot import parts, sentences

_COUNTS = {"a single": 1, "single": 1, "one": 1, "an": 1, "a": 1, "two": 2, "three": 3, "four": 4}
_COUNTS |= {"five": 5, "six": 6, "seven": 7, "eight": 8, "ten": 10, "twelve": 12, "sixteen": 16}
_COUNTS |= {"dozens of": 24, "hundreds of": 200, "thousands of": 2000}
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_UNITS = {"mb": 1e-3, "gb": 1, "tb": 1e3, "minute": 1 / 60, "min": 1 / 60, "hour": 1, "hr": 1}
_UNITS |= {"day": 24, "week": 168, "month": 720, "year": 8760}

_DIGITS = r"\d{1,12}(?:,\d{3}){0,4}(?:\.\d+)?"
_SCALE = r"(?: ?(?P<scale>k|m|thousand|million)\b)?"
_AMOUNT = rf"(?<![\w.,])(?P<n>{_DIGITS}|(?:{'|'.join(_COUNTS)})\b){_SCALE}"
_CARD = r"[ABHV][12]00|[AH]800|A[46]000|A10G?|A40|H20|L40S?|L4|T4|MI\d{3}X?|RTX ?\w{4,5}|[345]090"
_CHIP = rf"(?:[GT]PU|{_CARD})"

_MEMORY = re.compile(
    rf"{_AMOUNT}[ -]?(?P<unit>[MGT]i?B)\b(?!/s)(?! (?:of )?(?:\w+ )?(?:data|text|corpus|images|"
    r"videos?|logs|disk|storage|download|files?))",
    re.I,
)
_GPUS = re.compile(
    rf"(?<!RTX )(?!an? [GT]PU [a-z])(?:{_AMOUNT})(?: ?[x×] ?|[ -])(?:(?:NVIDIA|AMD|GeForce|Tesla|"
    rf"consumer|commodity|consumer-grade|\d+ ?GB) ){{0,3}}{_CHIP}s?\b(?!-[a-z]|[ -](?:GPU[ -])?"
    r"(?:hours?|days?|years?|memory|kernels?|cluster|types?|architectures?|pass))",
    re.I,
)
_TIME = re.compile(
    rf"{_AMOUNT}[ -](?P<chip>(?:{_CHIP}[ -]){{1,2}})?"
    r"(?P<unit>minute|min|hour|hr|day|week|month|year)s?\b"
    r"(?![ -](?:of (?!training|compute|fine-?tuning|GPU)|ago|old|long|ahead|later|after|before|"
    r"period|window|horizon|study|forecast|videos?|a day|per (?:day|week)|"
    r"to (?:annotate|collect|label|read|review|write)))",
    re.I,
)
# "$5$" and "$3\times$" are mathematics, not money.
_MONEY = re.compile(
    rf"(?:(?P<sign>\$|USD ?)|(?<![\w.,]))(?P<n>(?>{_DIGITS})){_SCALE}"
    r"(?(sign)(?![\w$^%]|\s?\\(?!\$)|\s?(?:[bt]r?illion|bn))| ?(?:USD|(?:US )?dollars)\b)",
    re.I,
)

_HARDWARE = re.compile(rf"memory|\bV?RAM\b|{_CHIP}|laptop|\bfits?\b|footprint", re.I)
_USING = re.compile(
    r"\b(?:(?:pre-?|re)?train(?:s|ed|ing)?|(?:fine-?)?tun(?:e|es|ed|ing)|runs?|running|ran|takes?|took|"
    r"requir\w+|needs?|needed|fits?|serv(?:e|es|ed|ing)|inference|completes?|finish\w*|converges?)\b",
    re.I,
)
_PAYING = re.compile(
    r"\b(?:costs?|costing|priced?|pricing|budget|spend|spent|compute|credits|API|"
    r"(?:train|reproduc|run|tun)\w*|per (?:\w+ )?(?:tokens?|run|query|task|call|hour|month))\b",
    re.I,
)
_OTHER_MONEY = re.compile(
    r"\b(?:market|revenue|funding|raised|valuation|holdings|assets|prizes?|econom\w+|damages?|"
    r"losses|annually|industry|salary|invest\w*|grants?|awards?|profits?|patients?)\b",
    re.I,
)
# Savings, faults that were mended, and what other things cost.
_NOT_ITS_COST = re.compile(
    r"^fix.*|(?:\b(?:existing|prior|previous|conventional|traditional|current|unlike|baselines?|"
    r"(?<!less )(?<!more )(?<!fewer )than|compared (?:to|with)|versus|vs\.?|instead of|whereas|"
    r"without|manual(?:ly)?)\b|\b(?:sav(?:es?|ed|ing)|by)(?= (?:\w+ ){0,3}\\?\$?\d))(?:[^,;]|,\d)*"
    r"|\bfrom (?:\w+ )?\\?\$?\d[^;]{0,30}? to\b"
    r"|[$\d][\d.,]{0,20} ?[a-z]{0,9} (?:less|fewer|cheaper|faster)\b",
    re.I,
)
_COST = r"(?:costs?|memory|VRAM|latency|time|comput\w+|FLOPs|tokens?|throughput|GPUs?)\b"
_RATIO = r"(?:\d[ $\\]{0,3}(?:x\b|×|times|%|-?fold)\$?|twice|half|orders? of magnitude)"
_RELATIVE = re.compile(
    rf"{_RATIO} (?:[\w-]+ ){{0,3}}?(?:faster|cheaper|speed-?ups?|acceleration|"
    rf"(?:less|lower|fewer|smaller|higher|reduction in|(?<!of )the) (?:[\w-]+ ){{0,2}}?{_COST})"
    rf"|\b(?:reduc|cut|lower|sav|decreas|improv|increas)\w* (?:[\w-]+ ){{0,4}}?{_COST}"
    rf"[^.]{{0,40}}?{_RATIO}|\b(?:fraction of|halv\w+) (?:\w+ ){{0,2}}{_COST}"
    r"|\b(?:speed-?ups? of|accelerat\w+ [^.]{0,40}by) (?:up to |a factor of )?\$?\d",
    re.I,
)


def lookup(snapshot: str, limits: Limits) -> tuple[str, str | None]:
    """Q3's branch and the sentence behind it. One cost over its limit is too costly."""
    header, body = parts(snapshot)
    said = [*sentences(body), header["Title"]]
    allowed = limits.model_dump()
    allowed["gpu_hours"] = limits.hours and limits.hours * (limits.gpus or 1)
    stated = [(text, amount, allowed[what]) for text in said for what, amount in _costs(text)]
    for text, amount, limit in stated:
        if limit is not None and amount > limit:
            return "too_costly", text
    if stated:
        return "affordable", stated[0][0]
    relative = next(filter(_RELATIVE.search, said), None)
    return "relative_only" if relative else "no_cost_data", relative


def _costs(sentence: str) -> Iterator[tuple[str, float]]:
    """The absolute costs in a sentence, each with the name of its limit."""
    text = _NOT_ITS_COST.sub(" ", sentence.replace("$\\times$", "×"))
    if _HARDWARE.search(text):
        yield from (("gpu_memory_gb", _amount(found)) for found in _MEMORY.finditer(text))
    for found in _GPUS.finditer(text):
        if _used_for(text, found) or re.search(
            r"\b(on|with|using) (\w+ )?$", text[: found.start()]
        ):
            yield "gpus", _amount(found)
    for found in _TIME.finditer(text):
        if found["chip"]:
            yield "gpu_hours", _amount(found)
        elif _used_for(text, found) and found["unit"].lower() != "year" and found["n"] != "a":
            yield "hours", _amount(found)
    if _PAYING.search(text) and not _OTHER_MONEY.search(text):
        yield from (("usd", _amount(found)) for found in _MONEY.finditer(text))


def _used_for(text: str, found: re.Match[str]) -> bool:
    """Whether a word for running or training stands just before or after the figure."""
    return bool(_USING.search(text[max(found.start() - 60, 0) : found.end() + 20]))


def _amount(found: re.Match[str]) -> float:
    given = {name: (text or "").lower() for name, text in found.groupdict().items()}
    number = _COUNTS.get(given["n"]) or float(given["n"].replace(",", ""))
    unit = _UNITS.get(given.get("unit", "").replace("ib", "b"), 1)
    return number * _SCALES.get(given["scale"], 1) * unit
