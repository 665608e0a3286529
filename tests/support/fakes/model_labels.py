"""The fake model's labels: a pure function of a review's text and the themes."""

import hashlib
import itertools
import json
import re

MARKS = {"positive": "+", "negative": "-", "neutral": "~", "mixed": "*"}
# 1.2 themes a review on average.
_THEME_COUNTS = (0, 0, 1, 1, 1, 1, 1, 2, 2, 3)
_SENTIMENTS = ("positive",) * 4 + ("negative",) * 4 + ("neutral", "mixed")


def compute_fake_labels(text, themes):
    """Return the overall sentiment of `text` and a sentiment per theme, given the theme names."""
    names = sorted(themes)
    seed = int.from_bytes(hashlib.md5(" ".join(text.split()).encode()).digest()[:8])
    seed, count_index = divmod(seed, 10)
    seed, overall = divmod(seed, 10)
    sentiments = {}
    for _ in range(min(_THEME_COUNTS[count_index], len(names))):
        seed, name_index = divmod(seed, len(names))
        seed, draw = divmod(seed, 50)
        # Four themes in five share the review's sentiment, unless that is mixed.
        index = draw if draw < 10 else draw % 8 if _SENTIMENTS[overall] == "mixed" else overall
        sentiments[names.pop(name_index)] = _SENTIMENTS[index]
    return _SENTIMENTS[overall], sentiments


def parse_batch(text):
    """Return the (identifier, review) pairs of a request. Any line break starts a new line."""
    matches = (re.fullmatch(r"(\d+|\w+(?=:)):? (.*)", line) for line in text.splitlines())
    return [match.groups() for match in matches if match]


def apply_drift(batch, groups, *, copies_in_order=False):
    """Return the (identifier, text) pairs that a model labels when it misreads `batch`.

    `groups` has, for each entry of the response, the indexes of the reviews that the model reads:
    an index may be missing, repeated or out of order, and several indexes are merged reviews.
    The model counts if the identifiers are sequence numbers. Otherwise it copies the identifier
    of the line that it reads or, with `copies_in_order`, the next one whichever line it reads.
    """
    identifiers = [identifier for identifier, _ in batch]
    if identifiers == [str(number) for number in range(1, len(batch) + 1)]:
        written = map(str, itertools.count(1))
    elif copies_in_order:
        written = itertools.chain(identifiers, itertools.repeat("extra"))
    else:
        written = (identifiers[group[0]] for group in groups)
    return [(next(written), " ".join(batch[index][1] for index in group)) for group in groups]


def write_entries(instructions, batch):
    """Return one entry per review of `batch`, with the theme codes listed in `instructions`."""
    theme_lines = instructions.partition("\nThemes:\n")[2].partition("\nExamples:")[0]
    # The prompt sorts themes by name, so a rank identifies a name.
    codes = re.findall(r"^\w+", theme_lines, re.MULTILINE)
    entries = []
    for identifier, review in batch:
        overall, themes = compute_fake_labels(review, range(len(codes)))
        sentiments_by_code = {codes[rank]: sentiment for rank, sentiment in themes.items()}
        entries.append(identifier + format_compact_label(overall, sentiments_by_code))
    return entries


def format_compact_label(overall, themes):
    """Return the part of an entry that follows the key."""
    if set(themes.values()) <= {overall}:
        return "".join(f" {theme}" for theme in themes) + MARKS[overall]
    return MARKS[overall] + "".join(f" {theme}{MARKS[mark]}" for theme, mark in themes.items())


def format_response(entries):
    """Return the response of a server that enforces the schema."""
    return json.dumps({"labels": " ".join(f"{entry}," for entry in entries)}, ensure_ascii=False)
