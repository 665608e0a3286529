"""Sanitization, normalization and truncation of user-supplied text."""

import re
import unicodedata

_CONTROL_PATTERN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_WHITESPACE_PATTERN = re.compile(r"[ \t\n\u2028\u2029]+")
_ACCENT_PATTERN = re.compile(r"[\u0300-\u036f]")
_MAX_THEME_NAME_LENGTH = 60
_THEME_LABELS = {"qualite": "Qualité"}
"""Default themes whose identifier omits an accent. Identifiers are part of the fingerprint."""


def strip_control_characters(text: str, replacement: str = "") -> str:
    """Replace each control character, bidirectional override and surrogate with `replacement`.

    Line feeds and tabs are preserved.
    """
    return _CONTROL_PATTERN.sub(replacement, text)


def collapse_whitespace(text: str) -> str:
    """Return `text` as one line, with each run of whitespace or line breaks as one space."""
    return " ".join(text.split())


def fold_accents(text: str) -> str:
    """Return the NFKD form of `text` without combining accents. Non-Latin letters are preserved."""
    return _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", text))


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` as one line of at most `max_length` characters, none a control character."""
    line = _WHITESPACE_PATTERN.sub(" ", strip_control_characters(text, " ")).strip()
    return _truncate_with_ellipsis(line, max_length)


def truncate_review(text: str, max_length: int) -> str:
    """Truncate like `truncate_text`, but keep the first line break, which terminates the title."""
    lines = (truncate_text(line, max_length) for line in text.strip().split("\n", 1))
    return _truncate_with_ellipsis("\n".join(lines), max_length)


def truncate_file_name(name: str, max_length: int = 70) -> str:
    """Truncate `name` in the middle, because its prefix and suffix distinguish it from others."""
    line = truncate_text(name, len(name))
    if len(line) <= max_length:
        return line
    return f"{line[: max_length // 2]}…{line[1 - max_length // 2 :]}"


def format_theme_name(name: str) -> str:
    """Convert a theme identifier such as `customer_care` to its display label."""
    label = _THEME_LABELS.get(name) or truncate_text(name.replace("_", " "), _MAX_THEME_NAME_LENGTH)
    return label[:1].upper() + label[1:] if label.islower() else label


def _truncate_with_ellipsis(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"
