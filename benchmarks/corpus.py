"""Loads the review texts that the benchmarks use."""

import gzip
import itertools
import json
import random
import statistics
from pathlib import Path

from cli.runtime.inputs import find_inputs
from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Review
from shared.domain.errors import UsageError
from shared.i18n.text import collapse_whitespace
from shared.settings.input import InputSettings
from shared.storage import paths

MAX_SHORT_TEXT_LENGTH = 250


class Corpus:
    """The texts under `path`. Each file is classified as short or long by its mean text length."""

    def __init__(self, path: Path):
        self.short_texts, self.long_texts, self.ratings_by_text = [], [], {}
        for name, file in find_inputs([path]).items():
            if not paths.get_format_suffix(name):
                continue
            rows = [
                row for row in ReviewReader(file, name, InputSettings()) if isinstance(row, Review)
            ]
            if texts := [collapse_whitespace(row.text) for row in rows]:
                self.ratings_by_text.update(zip(texts, (row.rating for row in rows), strict=True))
                is_long = statistics.mean(map(len, texts)) > MAX_SHORT_TEXT_LENGTH
                (self.long_texts if is_long else self.short_texts).extend(texts)
        if not self.short_texts:
            raise UsageError(
                f"--reviews {path} has no file with a mean review length of at most "
                f"{MAX_SHORT_TEXT_LENGTH} characters."
            )
        for texts in (self.short_texts, self.long_texts):
            random.Random(0).shuffle(texts)

    def generate_unique_texts(self, count):
        """Yield `count` short texts, each with a numeric suffix that prevents cache hits."""
        texts = itertools.islice(itertools.cycle(self.short_texts), count)
        return (f"{text} #{index}" for index, text in enumerate(texts))


def read_records(path: Path):
    """Return the objects of a plain or gzipped JSON Lines file."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return [json.loads(line) for line in file]


def write_reviews(path: Path, texts) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        for index, text in enumerate(texts):
            row = {"id": f"{path.stem}-{index}", "text": text, "rating": index % 5 + 1}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    return path
