"""Parses a model's response, and keeps only the labels that are aligned with their reviews.

Servers may ignore the schema, so parsing relies on keys, theme codes and marks alone. Separators,
list numbering and JSON punctuation carry no meaning.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shared.domain.labels import Label, Sentiment
from shared.llm.completion import Completion

MARKS: dict[Sentiment, str] = {"positive": "+", "negative": "-", "neutral": "~", "mixed": "*"}
MARK_PATTERN = "[-+~*]"

_SENTIMENTS = {mark: sentiment for sentiment, mark in MARKS.items()}
_LABELS_STRING = re.compile(r'"labels"\s*:\s*"([^"]*"?)')
_JSON_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\[nrt]")
_JSON_FIELD = re.compile(r'"(\w+)"\s*:')
_BULLET = re.compile(r"^[ \t]*[-*] (?=\w)", re.MULTILINE)
_TRAILING_MARK = re.compile(rf"{MARK_PATTERN}(?!\w)")
# In `late - price+` the dash may be a separator or a mark. Its own token invalidates the entry.
_TOKEN = re.compile(rf"[^\W\d]\w*|(?<=\w) - (?=\w)|{MARK_PATTERN}")


class _Entry(NamedTuple):
    review_index: int
    tokens: list[str]
    """The marks and words between the review's key and the next key."""


def parse_labels(
    completion: Completion, keys: Sequence[str], themes_by_code: Mapping[str, str]
) -> dict[int, Label]:
    """Return the valid labels by index in `keys`. The caller requests the other reviews again.

    An entry is accepted if its key occurs once, between the keys of the two adjacent reviews. An
    entry next to a gap is rejected because it may describe two merged reviews.
    """
    if completion.finish_reason == "blocked":
        return {}
    body = _extract_body(completion.text, {*keys, *themes_by_code})
    entries = _split_entries(body, keys)
    if not entries:
        return {}
    occurrences = Counter(entry.review_index for entry in entries)
    labels = {
        entry.review_index: label
        for entry in entries
        if occurrences[entry.review_index] == 1
        and (label := _parse_label(entry.tokens, themes_by_code, completion.model))
    }
    last_index = entries[-1].review_index
    if completion.finish_reason == "truncated" or completion.text.count('"') % 2:
        labels.pop(last_index, None)  # It may look complete and lack a theme.
    elif last_index != len(keys) - 1 or last_index not in labels:
        # A model that copies the keys in order while its labels shift ends with too few or too
        # many entries. The start of the shift is unknown, so no entry is reliable.
        return {}
    order = [-1, *(entry.review_index for entry in entries if entry.tokens), len(keys)]
    return {
        index: labels[index]
        for previous, index, following in zip(order, order[1:], order[2:], strict=False)
        if index in labels and (previous, following) == (index - 1, index + 1)
    }


def fold_to_ascii(text: str) -> str:
    """Return `text` in lowercase, without accents or other non-ASCII characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return text.lower()


def _extract_body(text: str, known_words: set[str]) -> str:
    """Return the entries without JSON field names, bullets, code fences or surrounding prose."""
    if len(strings := _LABELS_STRING.findall(text)) == 1:
        text = strings[0]
    text = _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text).lower()
    text = _JSON_FIELD.sub(lambda field: field[0] if field[1] in known_words else "", text)
    lines = _BULLET.sub("", text).splitlines()
    marked = [index for index, line in enumerate(lines) if _TRAILING_MARK.search(line)]
    if not marked:
        return ""
    start = marked[0]
    # Indented JSON has the first key on a line of its own.
    while start and set(_TOKEN.findall(lines[start - 1])) <= known_words:
        start -= 1
    return "\n".join(lines[start : marked[-1] + 1])


def _split_entries(body: str, keys: Sequence[str]) -> list[_Entry]:
    indexes = {key: index for index, key in enumerate(keys)}
    entries: list[_Entry] = []
    for token in _TOKEN.findall(body):
        if token in indexes:
            entries.append(_Entry(indexes[token], []))
        elif entries:
            entries[-1].tokens.append(token)
    return entries


def _parse_label(tokens: list[str], themes_by_code: Mapping[str, str], model: str) -> Label | None:
    """Parse codes and one final mark, or an optional overall mark and pairs of code and mark.

    Returns None for any other form, since a theme without a mark is then ambiguous.
    """
    if sum(token in _SENTIMENTS for token in tokens) == 1 and tokens[-1] in _SENTIMENTS:
        *codes, mark = tokens
        tokens = [mark, *(token for code in codes for token in (code, mark))]
    overall = _SENTIMENTS.get(tokens[0]) if tokens else None
    pairs = tokens[1:] if overall else tokens
    if len(pairs) % 2:
        return None
    themes: dict[str, Sentiment] = {}
    for code, mark in zip(pairs[::2], pairs[1::2], strict=True):
        theme, sentiment = themes_by_code.get(fold_to_ascii(code)), _SENTIMENTS.get(mark)
        if theme is None or sentiment is None or themes.setdefault(theme, sentiment) != sentiment:
            return None
    overall = overall or _infer_overall_sentiment(set(themes.values()))
    return Label(overall, themes, model) if overall else None


def _infer_overall_sentiment(sentiments: set[Sentiment]) -> Sentiment | None:
    """Return the sentiment that the themes' `sentiments` imply, or None if it is ambiguous."""
    if len(sentiments) == 1:
        return sentiments.pop()
    return "mixed" if "mixed" in sentiments or {"positive", "negative"} <= sentiments else None
