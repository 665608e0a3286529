"""Parses ratings. Words are not interpreted, so any language is accepted."""

import functools
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from job.ingestion.fields.texts import convert_to_string


class ParsedRating(NamedTuple):
    value: float
    scale: float | None
    """The maximum, if the cell specifies it, as in "8/10"."""


_RATING_PATTERN = re.compile(
    r"(?:rated |not[ée]e? :? ?)?'?([+-]?\d{1,3}(?:[.,]\d+)?(?:e\+0\d)?) ?"
    r"(?:stars?|[ée]toiles?|[★⭐*])? ?"
    r"(?:(%)|(?:/|sur|out of|of) ?([1-9]\d{0,2})(?:[.,]0)? ?(?:stars?|[ée]toiles?)?)?"
)
_NUMBER = r"(\d{1,3}(?:[.,]\d\d?)?)"
_WORDS = r"(?:[^\W\d]|[ :★⭐])"
_TWO_NUMBER_PATTERN = re.compile(rf"{_WORDS}*{_NUMBER}(?:{_WORDS}+| ?/ ?){_NUMBER}{_WORDS}*\.?")
"""Matches "4,0 von 5 Sternen" and "5つ星のうち4.0". The larger number is the scale."""
_ONE_NUMBER_PATTERN = re.compile(rf"{_WORDS}*{_NUMBER}(?:{_WORDS}*| ?[-–=] \D+| ?\(\D+\))")
"""Matches "4 Sterne", "星4" and "5 - Excellent"."""
_COMMON_SCALES = (5, 10, 20, 100)
_NUMBER_WORDS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}


def parse_rating(value: object) -> ParsedRating | None:
    if type(value) is int or type(value) is float:
        return _parse_rating_number(value)
    text = value if type(value) is str else convert_to_string(value)
    return _parse_rating_text(text) if text and len(text) < 50 else None


@functools.lru_cache(maxsize=1024)
def _parse_rating_number(value: object) -> ParsedRating | None:
    return parse_rating(convert_to_string(value))


@functools.lru_cache(maxsize=1024)
def _parse_rating_text(text: str) -> ParsedRating | None:
    text = " ".join(unicodedata.normalize("NFKC", text).lower().replace("\ufe0f", "").split())
    if match := _RATING_PATTERN.fullmatch(text):
        scale = 100 if match[2] else float(match[3]) if match[3] else None
        return ParsedRating(float(match[1].replace(",", ".")), scale)
    if stars := re.fullmatch(r"([★⭐*]+)(☆*)", text):
        return ParsedRating(float(len(stars[1])), len(text) if stars[2] else None)
    if match := _TWO_NUMBER_PATTERN.fullmatch(text):
        value, maximum = sorted(float(number.replace(",", ".")) for number in match.groups())
        return ParsedRating(value, maximum) if maximum in _COMMON_SCALES else None
    if match := _ONE_NUMBER_PATTERN.fullmatch(text):
        return ParsedRating(float(match[1].replace(",", ".")), None)
    return ParsedRating(float(_NUMBER_WORDS[text]), 5) if text in _NUMBER_WORDS else None


def normalize_rating(value: float, scale: float) -> float | None:
    """Convert `value` from `scale` to a scale of 5. Return None if it is out of range.

    On a scale of 5, exports write 0 for a missing rating.
    """
    if 0 <= value <= scale and (value or scale != 5):
        return value if scale == 5 else round(value * 5 / scale, 3)
    return None


def infer_rating_scale(rating_counts: Counter[float]) -> int | None:
    """Return 5 or 10 if `rating_counts` fit that scale, or None. A maximum of 7 fits neither."""
    if _is_five_star_scale(rating_counts):
        return 5
    return 10 if 7 < max(rating_counts) <= 10 else None


def _is_five_star_scale(rating_counts: Counter[float]) -> bool:
    """Return whether `rating_counts` fit a scale of 5. Among 8s and 9s, a 4 is not 4 stars."""
    ten_scale_count = sum(count for value, count in rating_counts.items() if 5 < value <= 10)
    hundred_scale_count = sum(count for value, count in rating_counts.items() if 5 < value <= 100)
    if (
        ten_scale_count > 1 and ten_scale_count * 20 >= rating_counts.total()
    ) or hundred_scale_count * 2 >= rating_counts.total() > 0:
        return False
    return not min(rating_counts, default=1) < 1 >= max(rating_counts)
