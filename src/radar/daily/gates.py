"""Four mechanical tests of how well a snapshot supports itself. No quote, no pass."""

import re
from collections.abc import Callable, Iterable

from radar.daily.snapshot import parts, sentences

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


def check(snapshot: str, kind: str) -> Gates:
    """Each gate's quote from the snapshot, or None where it does not pass."""
    header, body = parts(snapshot)
    said = sentences(body)
    if kind == "release":
        claim = _first(said, _is_change)
        evidence = _first(said, _is_result) or claim
    elif kind == "benchmark":
        claim = _first(said, lambda text: re.search(r" (is new|changed)\b", text))
        evidence = _first(said, lambda text: re.search(r"(with|from|is now) .*\d", text))
    else:
        if kind == "paper":
            said = _past_background(said)
        statements = [text for text in said if len(text.split()) > 4 and not text.endswith("?")]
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
    concrete = len(re.findall(r"\w+", _VAGUE.sub("", text))) >= 2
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
    own |= {name.lower() for text in said for name in re.findall(r"Answering \((\w+)\)", text)}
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
