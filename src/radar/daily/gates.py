"""What patterns can tell from a snapshot: the four gates of truth, and its stated cost (Q3).

The constants of this module are part of every judge version. So write each pattern, table and
threshold as a constant, never inside a function. See `identity`.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from radar.daily.settings import Limits
from radar.daily.snapshot import SENTENCE_END, parts, sentences
from radar.hashing import digest

Gates = dict[str, str | None]


def _pattern(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices), re.IGNORECASE)


_DID = (
    r"(?:propos|introduc|present|develop|design|releas|creat|construct|deriv|formulat|formaliz|"
    r"implement|train|fine-?tun|collect|curat|compil|extend|adapt|evaluat|benchmark|measur|compar|"
    r"analy[sz]|conduct|investigat|examin|test|audit|survey|review|report|demonstrat|prov|"
    r"establish|observ|discover|reveal|uncover|characteri[sz]|launch|announc|ship|open-sourc|add|"
    r"fix|replac|migrat|reduc|achiev|devis|contribut|assess|defin|provid|explor|describ|publish|"
    r"reproduc|replicat|deploy|integrat|trac|improv|argu|offer|outlin|revisit)(?:e|es|ed|s|ing)?"
    r"|show(?:s|ed|n)?|finds?|found|builds?|built|ran|cut|made|(?:stud|identif|appl|quantif|unif)"
    r"(?:y|ies|ied)"
)
_FOUND = (
    r"(?:show|demonstrat|reveal|indicat|suggest|confirm|find|establish|highlight)(?:e|es|ed|s)?"
)
_PIECE = r"paper|work|study|article|report|survey|review|thesis|chapter|research|post|note|document"
# In order of preference: a sentence that says what is new tells a reader the most.
_CLAIMS = (
    _pattern(
        r"\bwe (?:\w+ ){0,2}?(?:propos|introduc|present|develop|releas|launch|"
        r"announc)(?:e|ed|ing)?\b",
        r"\bwe (?:\w+ )?(?:show(?:ed)?|find|found|prove|demonstrate) that\b",
        rf"\bthis (?:\w+ )?(?:{_PIECE}) (?:\w+ )?(?:proposes|introduces|presents|develops)\b",
    ),
    _pattern(
        rf"(?<!can )(?<!do )(?<!if )(?<!when )\b(?:we|I)(?:['’](?:ve|re|m))? "
        rf"(?:(?:\w+ly|have|are|also|then|first|further|now|just|thus|"
        rf"therefore) ){{0,2}}(?:{_DID})\b",
        rf"\b(?:this|our|the present) (?:\w+ )?(?:{_PIECE}|team) (?:\w+ly |also )?(?:{_DID})\b",
        rf"\b(?:results|experiments|findings|evaluations?|analys[ei]s)\b[^.]{{0,80}}? {_FOUND}\b",
        r"\b(?:is|are|was|were) (?:proposed|introduced|presented|now (?:\w+ )?available)\b",
        r"\b(?:excited|happy|pleased|proud|thrilled) to (?:announce|introduce|release|share)\b",
        r"^(?:introducing|announcing) \w|(?-i:^[A-Z][\w.-]*(?: [A-Z\d][\w.-]*){0,3}) (?:is a new|"
        r"(?:has |today )?(?:released|releases|launched|launches|announced|announces)|now \w+s) ",
    ),
)

_ITSELF = _pattern(rf"\b(?:we|our|this (?:{_PIECE})|propose[sd]|experiments?)\b")

_NUMBER = r"(?<![\w.-])\d[\d,]*(?:\.\d+)?"
_METRIC = (
    r"accuracy|precision|recall|F1|F-?score|AU(?:RO|PR)?C|BLEU|ROUGE|m?IoU|mAP|Dice|"
    r"[WC]ER|R?MSE|MAE|"
    r"PSNR|SSIM|FID|nDCG|MRR|perplexity|correlation|kappa|alpha|Elo|pass@\d+|rate|score|error|loss"
)
_MEASURE = _pattern(
    rf"(?:{_NUMBER}|(?<=\d-)[\d.]+|(?<=\d--)[\d.]+|(?<= -)[\d.]+)[ $}}\\~]{{0,4}}(?:%|percent|×|"
    rf"times\b|x\b|-?fold\b|"
    r"pp\b|(?:\w+ )?points?\b|dB\b|[mµ]s\b|fps\b|Hz\b|tok(?:en)?s?(?:/| per )s)",
    rf"\b(?:{_METRIC})s?\b[^.\d]{{0,30}}(?<![\w-])\d*\.\d+",
    rf"\b(?:{_METRIC})s? of {_NUMBER}|(?<![\w.-])\d+\.\d+ (?:[\w-]+ )?(?:{_METRIC})\b",
    rf"\bfrom \$?{_NUMBER}(?<!(?:19|20)\d\d) ?[a-z]* (?:down |"
    rf"up )?to \$?\d[\d.,]*(?![\d.,]*[BM]\b)",
    rf"{_NUMBER} (?:out )?of (?:the )?\d+\b|\b(?:[prρκ]|rho|tau|R\^?2)\$? ?[<=] ?\$?-?0?\.\d",
    # Any decimal after a word for a result, but not a version (Llama 3.2) or a size (1.5B).
    r"\b(?:achiev|reach|attain|gain|improv|outperform|surpass|scor|reduc|increas|boost)\w*"
    r"(?: [^.]{0,80}?(?-i:\b[a-z]+))? [$+]{0,2}\d+\.\d+\b(?![.-]\d| ?(?:[bm]illion|[BM]\b))",
    r"\b(?:\d+|an|one|two|three|four) orders?[ -]of[ -]magnitude",
    rf"\b(?:by|to|in|under) (?:\w+ )?{_NUMBER} ?(?:[GM]B|seconds|minutes|hours)\b(?! of)",
)
_RESULT = _pattern(
    r"\b(?:achiev|reach|attain|obtain|yield|improv|outperform|surpass|exceed|beat|reduc|cut|lower|"
    r"decreas|increas|rais|ris(?:e|ing)|rose|boost|lift|gain|drop|fall|fell|degrad|"
    r"declin|sav(?:e|ing)|"
    r"speed|accelerat|fast|slow|high|better|worse|fewer|less|scor|show|find|found|reveal|observ|"
    r"measur|result|match|retain|preserv|maintain|recover|solv|fail|agree|correlat|deliver|detect|"
    rf"flip|averag|remain|succe|perform|compress|chang|(?:{_METRIC})s?\b)"
)
_PROOF = _pattern(
    r"\bwe (?:\w+ ){0,2}?(?:prove[d]?|give a proof)\b|\band prove\b|\b(?:is|are) proved\b",
    r"\b(?:we|and) (?:\w+ )?(?:establish|derive|provide|obtain|give)\b[^.]{0,70}"
    r"\b(?:theorems?|proofs?|(?:upper|lower|regret|error|generali[sz]ation|tight) bounds?|"
    r"(?:theoretical|convergence|formal|provable) (?:\w+ )?guarantees?|convergence rates?)\b",
    r"\bwe (?:\w+ )?(?:show|establish)\b[^.]{0,120}(?:(?:NP|PSPACE|TIME)-(?:hard|"
    r"complete)|decidable)",
    r"\bwe (?:pinpoint|determine|settle)\b[^.]{0,40}\bcomplexity",
)
_NOT_A_RESULT = _pattern(
    r"\b(?:will|would|aims? to|hopes? to|expects?|expected to|projected|suppose|imagine)\b",
    r"\b(?:worldwide|globally|annually|market|discount)\b|\d ?% off\b|\?$|^Links to ",
)
_CHANGE = _pattern(
    r"\b(?:add|fix|remov|chang|improv|updat|upgrad|deprecat|renam|support|enabl|disabl|introduc|"
    r"implement|reduc|resolv|bump|drop|allow|replac|revert|optimi[sz]|prevent|correct|handl|switch|"
    r"refactor|expos|avoid|restor|migrat)(?:e|es|ed|s|ped)?\b|\b(?:feat|perf|bugfix|"
    r"now|no longer)\b"
)
_VAGUE = _pattern(
    r"\b(?:bug|various|minor|misc\w*|small|several|some|general|internal|stability|performance|"
    r"reliability|security|fix(?:e[sd])?|improve\w*|changes?|changed|updates?|and|what['’]s|full|"
    r"changelog|this|release|version|includes?|contains?|the|a|of|see|for|details|new|features?)\b",
    r"https?://\S+|\S*\d\S*",
)

_ARTIFACT = (
    r"code(?:base|s)?|data(?:sets?)?|weights|checkpoints?|models?|benchmarks?|implementation"
)
ARTIFACT_LINK = _pattern(
    r"\b(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org|gitee\.com)/"
    r"(?!sponsors/|user-attachments/|orgs/|features/)[\w.\\-]+/[\w.-]+",
    r"\b(?:huggingface\.co|hf\.co)/(?!papers|blog|docs|posts|learn)[\w.-]+/[\w.-]+",
    r"\b(?:zenodo\.org|osf\.io|figshare\.com|(?:anonymous\.)?4open\.science|modelscope\.cn|"
    r"kaggle\.com|pypi\.org|colab\.research\.google\.com)/\w|10\.5281/zenodo",
)
_RELEASED = _pattern(
    rf"\b(?:{_ARTIFACT}|repository|project (?:page|website))\b[^.]{{0,80}}"
    r"(?:\b(?:at|from|on|in|via|here)|:) ?(?:\\\w+\{|[(<])?(?:https?://|this https? URL)",
    rf"\b(?:{_ARTIFACT})\b[^.]{{0,60}}\b(?:is|are|been) (?:\w+ )?"
    r"(?:(?:publicly|openly|freely) (?:available|released|accessible)|open-?sourced|released|"
    r"available (?:online|on (?:GitHub|Hugging ?Face)))",
    rf"\bwe (?:\w+ ){{0,3}}?(?:release|open[- ]source)d?\b[^.]{{0,80}}\b(?:{_ARTIFACT})\b",
    rf"\bwe make\b[^.]{{0,120}}\b(?:{_ARTIFACT})\b[^.]{{0,80}}(?:public|available|open-source)",
    r"\bcommit [0-9a-f]{7,40}\b",
)
_WITHHELD = _pattern(
    r"\b(?:will|to) be (?:\w+ ){0,2}(?:available|released|public|open)|\b(?:will|plan to) (?:\w+ )?"
    r"(?:release|open|make|share)|\b(?:up)?on (?:\w+ )?(?:acceptance|publication|request)|\bsoon\b",
    r"\b(?:no|not|never|cannot|rarely|without) (?:\w+ ){0,3}(?:available|released?|public|shared?)",
)
_BENCHMARK = re.compile(
    r"\b(?:MMLU|GSM-?8[Kk]|MATH-?500|AIME|GPQA|MBPP|HellaSwag|ARC-(?:AGI|C|E)\w*|WinoGrande|BBH|"
    r"(?:Super)?GLUE|SQuAD|ImageNet|CIFAR|(?:Fashion)?MNIST|COCO|Cityscapes|ADE20K|KITTI|nuScenes|"
    r"LibriSpeech|WMT|WikiText|MS[ -]?MARCO|BEIR|MTEB|MMMU|MathVista|GAIA|OSWorld|ALFWorld|WebShop|"
    r"LIBERO|MuJoCo|Atari|D4RL|MIMIC|MovieLens|BrowseComp|Chatbot Arena|Arena-Hard|RULER|LoCoMo|"
    r"[mM]iniF2F|ScanNet|ShapeNet|BraTS|Natural Questions|Humanity['’]s Last Exam|"
    r"[A-Zτ][\w-]{0,30}?(?:[Bb]ench|BENCH|Eval|QA|Arena))(?![a-z])[\w-]*"
)
_NAME = r"[A-Z][\w+-]*[A-Z\d][\w+-]*"
_NAMED_DATA = re.compile(
    rf"\b(?:[Oo]n|[Uu]sing|[Uu]tili[sz]ing|[Aa]cross|"
    rf"from) (?:the )?(?:[a-z-]+ ){{0,2}}({_NAME}|(?<=the )[A-Z][a-z]+)"
    r"(?:,? (?:and )?[A-Z\d][\w+.-]*){0,5} (?:benchmark|dataset|corpus|test set)s?\b"
    rf"|\b(?:benchmark|dataset)s?,? (?:\(|\(e\.g\.,? |such as |including |like |namely,? )({_NAME})"
)
# Abbreviations that name a field or a task, as in "on NLP benchmarks".
_FIELDS = re.compile(r"(?:V?QA|NLP|NLU|M?LLM|VLM|AI|ML|RL|RAG|OOD|ASR|MRI|CT|EEG|ECG|SOTA|[23]D)s?")
_USED = _pattern(r"\b(?:on|across|us(?:e|ing)|utili|evaluat|experiment|test|benchmark|dataset)|\d%")
_OWN = _pattern(
    r"\b(?:introduc|present|propos|construct|buil[dt]|creat|develop|curat|design)\w{0,3} "
    r"(?:and \w+ )?(?:the )?(?:\\\w+\{|\*\*)?([\w-]+)",
    r"\b(?:our|called|named|dubbed|in-house|internal|private|proprietary) ([\w-]+)",
)
_OWN_QA_SET = r"Answering \((\w+)\)"
_ROW_NEWS, _ROW_FIGURE = r" (is new|changed)\b", r"(with|from|is now) .*\d"
_WORD = r"\w+"
_MIN_CLAIM_WORDS = 5


def check(snapshot: str, kind: str) -> Gates:
    """Each gate's quote from the snapshot, or None where it does not pass."""
    header, body = parts(snapshot)
    said = sentences(body)
    if kind == "release":
        claim = _first(said, _is_change)
        evidence = _first(said, _is_result) or claim
    elif kind == "benchmark":
        claim = _first(said, lambda text: re.search(_ROW_NEWS, text))
        evidence = _first(said, lambda text: re.search(_ROW_FIGURE, text))
    else:
        if kind == "paper":
            said = _past_background(said)
        statements = [
            text
            for text in said
            if len(text.split()) >= _MIN_CLAIM_WORDS and not text.endswith("?")
        ]
        claims = (_first(statements, pattern.search) for pattern in _CLAIMS)
        claim, evidence = next(filter(None, claims), None), _first(statements, _is_result)
    return {
        "source": _stated(header, "Authors", "Identifier", "Release", "Leaderboard"),
        "claim": claim or evidence,
        "evidence": evidence,
        "checkable": _checkable(header, said, kind),
    }


def level(gates: Gates) -> str:
    return "DDCBA"[sum(map(bool, gates.values()))]


def _first(said: Iterable[str], test: Callable[[str], object]) -> str | None:
    return next(filter(test, said), None)


def _past_background(said: list[str]) -> list[str]:
    """Until an abstract first speaks of itself, its figures and benchmarks are other people's."""
    start = next((n for n, text in enumerate(said) if _ITSELF.search(text)), 0)
    return said[start:] if start < len(said) - 1 and len(said) > 3 else said


def _stated(header: dict[str, str], *names: str) -> str | None:
    return next((f"{name}: {header[name]}" for name in names if name in header), None)


def _is_result(text: str) -> bool:
    measured = _MEASURE.search(text) and _RESULT.search(text)
    return bool((measured or _PROOF.search(text)) and not _NOT_A_RESULT.search(text))


def _is_change(text: str) -> bool:
    """ "Fixed a crash on resume" is a concrete change; "Bug fixes and improvements" is not."""
    concrete = len(re.findall(_WORD, _VAGUE.sub("", text))) >= 2
    return bool(concrete and _CHANGE.search(text)) and not text.startswith("Links to ")


def _checkable(header: dict[str, str], said: list[str], kind: str) -> str | None:
    if kind in ("release", "benchmark"):  # A tag's page gives its commit; a board is a benchmark.
        return _stated(header, "Link")
    offered = [
        text
        for text in (*said, *sentences(header.get("Comment", "")))
        if not _WITHHELD.search(text)
    ]
    # A benchmark that the text itself brings is not public for having a name.
    own = {(found[1] or found[2]).lower() for text in said for found in _OWN.finditer(text)}
    own |= {name.lower() for text in said for name in re.findall(_OWN_QA_SET, text)}
    own.add(header["Title"].partition(":")[0].lower())

    def names_a_benchmark(text: str) -> bool:
        names = _BENCHMARK.findall(text) + [a or b for a, b in _NAMED_DATA.findall(text)]
        public = (name for name in names if not _FIELDS.fullmatch(name))
        return any(name.lower() not in own for name in public) and bool(_USED.search(text))

    return (
        _stated(header, "Code")
        or _first(offered, ARTIFACT_LINK.search)
        or _first(offered, _RELEASED.search)
        or _first((text for text in said if not text.startswith("Links to ")), names_a_benchmark)
    )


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
_RUNS_ON = r"\b(on|with|using) (\w+ )?$"
_CHARS_BEFORE, _CHARS_AFTER = 60, 20


def cost(snapshot: str, limits: Limits) -> tuple[str, str | None]:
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
        if _used_for(text, found) or re.search(_RUNS_ON, text[: found.start()]):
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
    return bool(
        _USING.search(text[max(found.start() - _CHARS_BEFORE, 0) : found.end() + _CHARS_AFTER])
    )


def _amount(found: re.Match[str]) -> float:
    given = {name: (text or "").lower() for name, text in found.groupdict().items()}
    number = _COUNTS.get(given["n"]) or float(given["n"].replace(",", ""))
    unit = _UNITS.get(given.get("unit", "").replace("ib", "b"), 1)
    return number * _SCALES.get(given["scale"], 1) * unit


# A revision number for each fingerprint of the constants. An unlisted fingerprint is a new judge
# version. Raise the number when a function here changes a verdict, since no hash covers logic.
REVISIONS = {"5226c341ead7": 1}


def identity() -> tuple[int | str, list[str]]:
    """What these rules add to a judge version: their revision, and their compiled patterns."""
    constants = {name: rule for name, rule in globals().items() if name.isupper()}
    del constants["REVISIONS"]
    rules = [r for rule in constants.values() for r in (rule if type(rule) is tuple else [rule])]
    compiled = [rule for rule in rules if isinstance(rule, re.Pattern)]
    plain = [repr(rule) for rule in rules if rule not in compiled]
    fingerprint = digest(sorted(plain), sorted((r.pattern, r.flags) for r in compiled))[:12]
    # Stored versions were hashed from exactly this list.
    patterns = sorted(rule.pattern for rule in compiled if rule is not SENTENCE_END)
    return REVISIONS.get(fingerprint, fingerprint), patterns
