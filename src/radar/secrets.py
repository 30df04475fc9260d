"""The secrets that this process knows, masking them in text, and writing files without them."""

import base64
import functools
import html
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import parse_qsl, unquote, urlsplit

if TYPE_CHECKING:
    import polars as pl

MASK = "[secret]"
# A shorter key is a local server's placeholder, and may be an ordinary word.
MIN_LENGTH = 8
_PLACEHOLDERS = {"anything", "whatever", "something", "placeholder", "password", "required"}
# What merely looks like a secret must be longer, or `POSTGRES_TOKEN=postgres` would mask a word.
MIN_GUESSED_LENGTH = 16

_SECRET_VARIABLE = re.compile(r".*(API_?KEY|TOKEN|SECRET|SECRET_\w*KEY|PASSWORD)", re.IGNORECASE)
_SECRET_FIELD = re.compile(
    r"(key|token|secret|auth|authorization|password|cookie|sig|signature)$", re.IGNORECASE
)
_RANDOM_LOOKING = re.compile(rf"(?=.*\d)(?=.*[a-zA-Z])[\w+/=-]*\w{{{MIN_GUESSED_LENGTH}}}[\w+/=-]*")
# Escapes nest: each round of JSON doubles a backslash, and each of a URL adds "25".
_PERCENT = "%(?:25){0,3}"
_BACKSLASHES = rf"(?:\\|{_PERCENT}5[cC]){{1,16}}"
_ESCAPED_LETTER = re.compile(r"u00[3-7]|%(?:25)*[3-7]|&#")

#: Each secret's longest run of letters and digits, which ordinary escaping leaves as it is.
_known: dict[str, str] = {}


def remember(secret: str | None) -> None:
    """Mask this value from here on, in this process."""
    secret = (secret or "").strip()
    if len(secret) >= MIN_LENGTH and secret not in _known and secret.lower() not in _PLACEHOLDERS:
        _known[secret] = max(re.findall("[A-Za-z0-9]*", secret), key=len)


def remember_field(name: str, value: str) -> None:
    """Mask a header or a query's field if it is a credential. `api-version=2024-10-21` is none."""
    if _SECRET_FIELD.search(name) or _RANDOM_LOOKING.fullmatch(value):
        remember(value)
        remember(value.partition(" ")[2])  # the token after "Bearer"


def remember_url(url: str | None, *, whole: bool = False) -> None:
    """Mask an address's password and keys. With `whole`, as for a webhook, its path is a key."""
    try:
        parts = urlsplit((url or "").strip())
    except ValueError:
        remember(url)
        return
    if parts.username is not None:
        user, password = unquote(parts.username), unquote(parts.password or "")
        remember(password or user)
        remember(f"{user}:{password}@")  # which also hides a password too short to mask alone
        remember(base64.b64encode(f"{user}:{password}".encode()).decode())
    for name, value in parse_qsl(parts.query.replace("+", "%2B")):
        remember_field(name, value)
    if whole:
        remember(url)
        for piece in (parts.path, parts.path.rpartition("/")[2]):
            if len(piece) >= MIN_GUESSED_LENGTH:
                remember(unquote(piece))


def remember_environment() -> None:
    """Mask the variables that are named as keys, tokens, webhooks or proxies."""
    for name, value in os.environ.items():
        if "://" in value and re.search("PROXY|WEBHOOK", name.upper()):
            remember_url(value, whole="WEBHOOK" in name.upper())
        elif _SECRET_VARIABLE.fullmatch(name) and len(value) >= MIN_GUESSED_LENGTH:
            remember(value)


def scrub(text: str) -> str:
    """`text` with every known secret masked, in any JSON, URL or HTML escaping."""
    if not _known or len(text) < MIN_LENGTH:
        return text
    disguised = _ESCAPED_LETTER.search(text)
    suspects = [secret for secret, run in list(_known.items()) if disguised or run in text]
    for secret in sorted(suspects, key=len, reverse=True):
        text = _pattern(secret).sub(MASK, text)
    return text


def scrub_frame(frame: "pl.DataFrame") -> "pl.DataFrame":
    """`frame` with every known secret masked in its texts."""
    import polars as pl

    if not _known:
        return frame
    suspect = "|".join([_ESCAPED_LETTER.pattern, *_known.values()])
    for column in frame.select(pl.col(pl.String)):
        texts = column.filter(column.str.contains(suspect)).unique()
        if len(texts):
            frame = frame.with_columns(column.replace(texts, [scrub(text) for text in texts]))
    return frame


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that a reader, or a crash, meets either the old one or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(scrub(text).encode(errors="replace"))


@functools.cache
def _pattern(secret: str) -> re.Pattern[str]:
    return re.compile("".join(f"(?:{'|'.join(_spellings(character))})" for character in secret))


def _spellings(character: str) -> list[str]:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    octets = character.encode("utf-8", "surrogatepass")
    spellings = [
        "".join(f"{_BACKSLASHES}u(?i:{unit})" for unit in units),
        "".join(f"{_PERCENT}(?i:{octet:02x})" for octet in octets),
        f"&#(?i:0*{ord(character)}|x0*{ord(character):x});",
        *dict.fromkeys(map(re.escape, (html.escape(character), character))),
    ]
    if character in "/\"'\\":
        spellings.insert(0, f"{_BACKSLASHES}(?:{'|'.join(spellings)})")
    return [*spellings, *_spellings("+")] if character == " " else spellings


remember_environment()
