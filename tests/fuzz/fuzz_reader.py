"""A seeded mutation fuzzer for the file reader. It is not part of the test suite.

Usage: python -m tests.fuzz.fuzz_reader [--seconds 600] [--seed 0] [PARSER...]

The parsers take turns until each has used `--seconds` of CPU time. An input may only yield valid
rows or raise `InvalidFileError`. Any other result, or a hang, is saved under `--output`. If the
process crashes, the input is in the file `current` of that directory.
"""

import argparse
import datetime as dt
import faulthandler
import io
import json
import random
import signal
import sys
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Rejected, Review
from shared.domain.errors import InvalidFileError
from shared.settings.input import InputSettings
from tests.support.input_files import ENCODERS, encode_csv, encode_json_lines, encode_parquet
from tests.unit.job.ingestion.test_json import SHAPES
from tests.unit.job.ingestion.test_limits import encode_ods

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures"
TIMEOUT_CPU_SECONDS = 10
TURN_CPU_SECONDS = 2
TOKENS = [
    token.encode(errors="surrogateescape")
    for token in (
        *'"\\,;\t|\n\r\0{}[]:<>/ .-?(0',
        *("\udcff\udcfe", "\ufeff", "\udcc3", "\\ud83d", "NaN", "1e999", "9" * 30, "-1", "null"),
        *("[]", "{}", '"reviews":', '"data":', '"text":', "text", "date", "rating", "Total"),
        *("02/01/2027", "31 févr. 2027", "２０２７年", "²", "٣", "5/0", "★", "Google", "ImportId"),
        *("(Translated by Google)", "\n(Original)\n", "Open-Ended Response", " out of 0"),
    )
]
TABLE = [
    ["id", "date", "Note /5", "title", "text", "country"],
    [1, dt.datetime.fromisoformat("2027-01-03 09:30"), 5, "Top", "Très bien, merci.", "FRA"],
    [2, dt.datetime.fromisoformat("2027-01-02 10:00"), 1, "", "Le couvercle est cassé", "de"],
]
VALUES = [
    *("4,0 von 5 Sternen", "5つ星のうち4.0", "★★★★☆", "80%", "2027-01-03T09:30:00Z", "46390.4"),
    *("Jan 3rd, 2027 9:30 PM", "3 января 2027 г.", "02/01/2027 9h30", "1798968600000", "007"),
    "(Translated by Google) Good.\n\n(Original)\nGut.",
]


class HangError(BaseException):
    pass


def load_seeds():
    """Return the (file name, content) pairs of each parser."""

    def read_fixtures(*suffixes):
        paths = sorted(FIXTURES_DIRECTORY.glob("*exports/*"))
        return [
            (path.name, path.read_bytes())
            for path in paths
            if path.suffix in suffixes and path.name != "expected.json"
        ]

    shapes = [value if isinstance(value, list) else [value] for value in SHAPES.values()]
    nested = [{"review": {"text": "Bien", "tags": ["a", "b"]}, "rating": 4}] * 3
    return {
        "delimited": read_fixtures(".csv", ".tsv"),
        "json": read_fixtures(".json")
        + [("a.json", json.dumps(value, indent=1).encode()) for value in SHAPES.values()],
        "json_lines": read_fixtures(".jsonl")
        + [("a.jsonl", encode_json_lines(objects).encode()) for objects in shapes],
        "values": [("a.csv", value.encode()) for value in VALUES],
        "workbook": [
            *read_fixtures(".xls"),
            ("a.xlsx", ENCODERS["a.xlsx"](TABLE)),
            ("a.ods", encode_ods(["x"], 2)),
        ],
        "parquet": [
            ("a.parquet", ENCODERS["a.parquet"](TABLE)),
            ("a.parquet", encode_parquet(nested)),
        ],
    }


def mutate_bytes(data, generator):
    data = bytearray(data)
    for _ in range(generator.choice((1, 1, 2, 4, 12))):
        start = generator.randrange(len(data) + 1)
        end = start + generator.choice((0, 1, 1, 4, 30))
        match generator.randrange(6):
            case 0:
                del data[start:end]
            case 1:
                data[start : start + 1] = generator.randbytes(1)
            case 2:
                source = generator.randrange(len(data) + 1)
                data[start:end] = data[source : source + generator.randrange(80)]
            case 3:
                data[start:end] = data[start:end] * generator.choice((2, 2, 3, 40, 1000))
            case _:
                data[start:end] = generator.choice(TOKENS)
    return bytes(data)


def mutate_archive(data, generator):
    """Mutate one member of the ZIP archive `data`, so that its checksum stays valid."""
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        names = source.namelist()
        mutated_name = generator.choice(
            [name for name in names if any(part in name for part in ("sheet", "Str", "content"))]
        )
        for name in names:
            content = source.read(name)
            target.writestr(
                name, mutate_bytes(content, generator) if name == mutated_name else content
            )
    return output.getvalue()


def generate_input(parser, seeds, generator):
    name, data = generator.choice(seeds)
    if parser == "values":
        cells = [mutate_bytes(data, generator).decode(errors="replace") for _ in range(10)]
        header = generator.choice((["text", "rating", "date", "id", "country"], [*"abcde"]))
        return name, encode_csv([header, *([cell] * 5 for cell in cells)]).encode()
    if name.endswith((".xlsx", ".ods")) and generator.random() < 0.9:
        return name, mutate_archive(data, generator)
    return name, mutate_bytes(data, generator)


def check_file(path, name):
    try:
        for row in ReviewReader(path, name, InputSettings(), dt.date(2027, 1, 3)):
            if not isinstance(row, Rejected):
                assert row.rating is None or 0 <= row.rating <= 5
                assert row.time is None or 0 <= row.time < 1440
                "".join([*row.dimensions.values(), row.source_id or ""]).encode()
            assert not isinstance(row, Review) or row.text.encode()
    except InvalidFileError as error:
        str(error).encode()


def raise_hang_error(*_):
    raise HangError


def main():
    seeds = load_seeds()
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("parsers", nargs="*", choices=list(seeds))
    argument_parser.add_argument("--seconds", type=float, default=600)
    argument_parser.add_argument("--seed", type=int, default=0)
    argument_parser.add_argument("--output", type=Path, default=Path("build/fuzz"))
    arguments = argument_parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    path, parsers = arguments.output / "current", arguments.parsers or list(seeds)
    faulthandler.enable()
    signal.signal(signal.SIGPROF, raise_hang_error)
    cpu_seconds, execution_counts, failure_locations = Counter(), Counter(), set()
    while cpu_seconds[parser := min(parsers, key=cpu_seconds.__getitem__)] < arguments.seconds:
        start = time.process_time()
        while time.process_time() - start < TURN_CPU_SECONDS:
            execution_counts[parser] += 1
            label = f"{parser}-{arguments.seed}-{execution_counts[parser]}"
            name, data = generate_input(parser, seeds[parser], random.Random(label))
            path.write_bytes(data)
            signal.setitimer(signal.ITIMER_PROF, TIMEOUT_CPU_SECONDS)
            try:
                check_file(path, name)
            except (Exception, HangError) as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                if (
                    location := (type(error), frame.filename, frame.lineno)
                ) not in failure_locations:
                    failure_locations.add(location)
                    (arguments.output / f"{label}-{name}").write_bytes(data)
                    print(f"Failure {label}:\n{traceback.format_exc(-4)}", flush=True)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        cpu_seconds[parser] += time.process_time() - start
        (arguments.output / "progress.txt").write_text(
            "".join(
                f"{name}: {cpu_seconds[name]:.0f} s of CPU, {execution_counts[name]:,} executions\n"
                for name in parsers
            )
        )
    print((arguments.output / "progress.txt").read_text(), end="")
    sys.exit(bool(failure_locations))


if __name__ == "__main__":
    main()
