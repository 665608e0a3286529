"""Normalizes review ids. Their hashes are stored, so a change here counts old reviews again."""

import re

from job.ingestion.fields.texts import convert_to_string

_URL_ID_PATTERN = re.compile(r"[?&#:]reviewid=([^&#]+)", re.IGNORECASE)
_INTEGER_PATTERN = re.compile(r"(\d+)(?:[.,]0+)?")
_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"\d[.,]\d{1,5}E\+\d\d")
"""Excel rounds long numbers to this form in CSV files, so it does not identify a review."""
_NULL_IDS = {"", "-", "n/a", "na", "nan", "null", "none", "#n/a", "\\n"}


def normalize_id(value: object) -> str:
    """Return `value` in a form that a spreadsheet round trip preserves, or "" if it is no id."""
    text = (value if type(value) is str else convert_to_string(value) or "").strip()
    if text.isdigit():
        return text.lstrip("0") or "0"
    if len(text) > 4 and text[0] > "9" and "=" not in text:
        return text
    if match := _INTEGER_PATTERN.fullmatch(text):
        return normalize_id(match[1])
    if "=" in text and (match := _URL_ID_PATTERN.search(text)):
        return match[1].replace("%3A", ":")
    return "" if text.lower() in _NULL_IDS or _SCIENTIFIC_NOTATION_PATTERN.fullmatch(text) else text
