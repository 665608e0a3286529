"""Each review is in the dataset once, whatever the exports and their order of arrival."""

import csv
import io
import json
import random
from collections import Counter

import pyarrow.parquet as pq
import pytest
from msgspec import structs

from functions.orchestration.components import HandlerComponents
from shared.domain.events import RemoveFile
from shared.domain.labels import SENTIMENTS
from shared.domain.records import Day
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.settings.root import Settings
from shared.storage import paths
from tests.support.fakes.model import API_KEY, ModelServer
from tests.support.pipeline import InProcessPipeline

DAYS = ("2026-03-01", "2026-03-02", "2026-09-30")


class CountersOnlyComponents(HandlerComponents):
    def add_metrics(self, report, day, platform):
        by_sentiment = dict.fromkeys(SENTIMENTS, 0)
        return structs.replace(
            report, totals=structs.replace(report.totals, by_sentiment=by_sentiment)
        )

    def render_page(self, report, platform, *, is_attachment=False):
        return ""


class Home:
    def __init__(self, directory, server):
        self._directory, self.server = directory, server
        self.configure()

    def configure(self, **settings):
        model = {"provider": "gemini", "base_url": self.server.url, "api_key": API_KEY}
        settings = Settings(
            home=self._directory, model=model, issues={"enabled": False}, **settings
        )
        self.pipeline = InProcessPipeline(EmbeddedPlatform(settings))

    def load(self, day, name, rows, **options):
        stream = io.StringIO()
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
        self.pipeline.upload(day, name, stream.getvalue().encode())
        self.pipeline.close_day(day, **options)

    def delete_input(self, day, name):
        self.pipeline.object_store.delete(f"incoming/{day}/{name}")

    def remove(self, day, name):
        self.delete_input(day, name)
        self.pipeline.run_until_idle(RemoveFile(date=day, name=name, request_id=name))

    def read_rows(self):
        parts = sorted(self._directory.glob("dataset/*/*.parquet"))
        return [row for part in parts for row in pq.read_table(part).to_pylist()]

    def count_texts(self):
        return Counter(row["text"] for row in self.read_rows())

    def read_report(self, day):
        return json.loads(self.pipeline.object_store.read(paths.get_report_json_path(day)))


@pytest.fixture(scope="module")
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def home(tmp_path, server):
    return Home(tmp_path, server)


def make_rows(count, shop="one", *, start=0, ids=None, date="2026-02-03"):
    """Return `count` reviews, of which every second one says "Top"."""
    return [
        {
            **({"id": ids(index)} if ids else {}),
            "text": "Top" if index % 2 else f"Order {index} from shop {shop} arrived late.",
            "rating": 5,
            **({"date": date} if date else {}),
        }
        for index in range(start, start + count)
    ]


def number_rows(rows):
    return [{"id": number, **row} for number, row in enumerate(rows, 1)]


def edit_row(rows, index, **changes):
    return [*rows[:index], rows[index] | changes, *rows[index + 1 :]]


STABLE_ROWS = make_rows(20, ids="r{}".format)
EDITED_ROWS = edit_row(STABLE_ROWS, 4, text="The parcel was found, and support was kind.")
RATINGS = [{"text": "", "rating": 4, "date": "2026-02-03"}] * 3
CASES = {
    "cumulative with stable ids": ([STABLE_ROWS[:10], STABLE_ROWS], 20),
    "cumulative with row numbers": (
        [number_rows(make_rows(10)), number_rows(make_rows(20)[::-1])],
        20,
    ),
    "cumulative without id or date": ([make_rows(10, date=None), make_rows(20, date=None)], 20),
    "ids in one export only": ([make_rows(20), STABLE_ROWS], 20),
    "month-first dates": (
        [
            make_rows(6) + make_rows(1, date="2026-02-25"),
            make_rows(6, date="02/03/2026") + make_rows(1, date="02/25/2026"),
        ],
        7,
    ),
    "whitespace": (
        [make_rows(6), [row | {"text": row["text"].replace(" ", " \n")} for row in make_rows(6)]],
        6,
    ),
    "two shops with row numbers": ([number_rows(make_rows(100, shop)) for shop in "AB"], 200),
    "two shops with equal sequences": (
        [make_rows(100, shop, ids=lambda index: index + 5000) for shop in "AB"],
        200,
    ),
    "two sources with common texts": ([make_rows(20, shop) for shop in "AB"], 40),
    "id holds the product": ([make_rows(10, ids=lambda index: f"SKU{index // 5}")], 10),
    "ratings without text": ([make_rows(4) + RATINGS, make_rows(6) + RATINGS], 9),
    "edit": ([STABLE_ROWS, EDITED_ROWS], 20),
    "edit alone": ([STABLE_ROWS, [STABLE_ROWS[4] | {"rating": 1}]], 20),
    "edit with ids from 1": (
        [number_rows(make_rows(20)), edit_row(number_rows(make_rows(20)), 4, text="Bad")],
        20,
    ),
}


@pytest.mark.parametrize("arrival", ["one day", "in order", "backfill"])
@pytest.mark.parametrize(("exports", "expected_count"), CASES.values(), ids=CASES)
def test_dataset_has_each_review_once(home, exports, expected_count, arrival):
    home.pipeline.handler_components = CountersOnlyComponents()
    days = {"one day": DAYS[:1] * 2, "in order": DAYS[::2], "backfill": DAYS[::-2]}[arrival]
    for index, rows in enumerate(exports):
        home.load(days[index], f"shop{index}.csv", rows)
    keys = [row["key"] for row in home.read_rows()]
    assert len(keys) == expected_count
    assert len(set(keys)) == expected_count


@pytest.mark.parametrize("seed", range(12))
def test_dataset_equals_true_set_for_random_exports(home, seed):
    home.pipeline.handler_components = CountersOnlyComponents()
    generator, expected = random.Random(seed), {}
    shops = {shop: generate_reviews(generator, shop) for shop in ("north", "south")}
    for export_index in range(6):
        shop = generator.choice(list(shops))
        first_date, last_date = sorted(generator.choices(range(1, 9), k=2))
        rows = [row for row in shops[shop] if first_date <= int(row["date"][-2:]) <= last_date]
        expected |= {row["id"]: row for row in rows}
        generator.shuffle(rows)
        without_ids = [{name: row[name] for name in ("text", "rating", "date")} for row in rows]
        rows = generator.choice((rows, without_ids, number_rows(without_ids)))
        home.load(generator.choice(DAYS), f"export{export_index}.csv", rows)
    actual = Counter((row["text"], row["rating"], str(row["date"])) for row in home.read_rows())
    assert actual == Counter((row["text"], row["rating"], row["date"]) for row in expected.values())


def generate_reviews(generator, shop):
    return [
        {
            "id": f"{shop}-{day}-{index}",
            "text": generator.choice(("Top", "Top", "Good"))
            if index
            else f"The {shop} shop was slow on day {day}.",
            "rating": generator.choice((4, 5)),
            "date": f"2026-02-{day:02}",
        }
        for day in range(1, 9)
        for index in range(generator.randrange(1, 6))
    ]


def test_edit_replaces_review_and_keeps_its_key(home):
    home.load(DAYS[0], "shop.csv", STABLE_ROWS)
    keys = {row["source_id"]: row["key"] for row in home.read_rows()}
    home.load(DAYS[1], "shop.csv", EDITED_ROWS)
    report = home.read_report(DAYS[1])
    assert report["totals"]["reviews"] == 1
    assert report["edits"] == 1
    assert (
        "1 review is an edit"
        in home.pipeline.object_store.read(paths.get_report_html_path(DAYS[1])).decode()
    )
    assert {row["source_id"]: row["key"] for row in home.read_rows()} == keys
    home.load(DAYS[2], "old.csv", STABLE_ROWS)
    assert home.count_texts() == Counter(row["text"] for row in EDITED_ROWS)


def test_edit_moves_review_to_the_duplicates_of_the_earlier_day(home):
    home.load(DAYS[0], "shop.csv", STABLE_ROWS)
    home.load(DAYS[1], "shop.csv", EDITED_ROWS)
    totals = home.read_report(DAYS[0])["totals"]
    assert (totals["rows"], totals["reviews"], totals["duplicates"]) == (20, 19, 1)
    assert Counter(str(row["day"]) for row in home.read_rows()) == {DAYS[0]: 19, DAYS[1]: 1}
    done_marker = json.loads(home.pipeline.object_store.read(paths.get_done_marker_path(DAYS[0])))
    assert done_marker["revision"] == 1


@pytest.mark.parametrize(("edit_count", "expected_status"), [(15, "ok"), (20, "empty")])
def test_edits_do_not_fail_an_earlier_day_that_has_rejected_rows(home, edit_count, expected_status):
    rows = make_rows(21, ids="review-{:016}".format)
    home.load(DAYS[0], "shop.csv", edit_row(rows, 20, text="word " * 100_000))
    home.load(DAYS[1], "shop.csv", [row | {"rating": 1} for row in rows[:edit_count]])
    report = home.read_report(DAYS[0])
    assert (report["totals"]["reviews"], report["totals"]["rejected"]) == (20 - edit_count, 1)
    assert home.pipeline.state_store.get(Day, DAYS[0]).status == expected_status


def test_new_review_does_not_reuse_an_inherited_key(home):
    first_id, second_id = "a1b2c3d4e5f6a7b8c9d0", "f0e1d2c3b4a5f6e7d8c9"
    text = "The parcel arrived three weeks late, and the box was crushed."
    home.load(DAYS[0], "shop.csv", [{"id": first_id, "text": text}])
    home.load(DAYS[0], "shop.csv", [{"id": second_id, "text": text}])
    home.load(DAYS[1], "shop.csv", [{"id": first_id, "text": "The refund was quick and complete."}])
    assert len({row["key"] for row in home.read_rows()}) == 2


@pytest.mark.parametrize("id_prefix", ["a1b2c3d4e5f6a7b8c9d", "r"])
def test_backfill_does_not_take_the_key_of_a_review_with_another_id(home, id_prefix):
    text = "The parcel arrived three weeks late, and the box was crushed."
    home.load(DAYS[1], "shop.csv", [{"id": f"{id_prefix}1", "text": text}])
    (original_row,) = home.read_rows()
    home.load(DAYS[0], "shop.csv", [{"id": f"{id_prefix}2", "text": text}])
    keys = {row["source_id"]: row["key"] for row in home.read_rows()}
    assert keys[f"{id_prefix}1"] == original_row["key"]
    assert keys[f"{id_prefix}2"] != original_row["key"]


def test_two_backfills_do_not_inherit_the_key_of_one_edited_review(home):
    review_id = "a1b2c3d4e5f6a7b8c9d0"
    texts = [f"The parcel arrived {count} weeks late, and the box was crushed." for count in (2, 3)]
    home.load(DAYS[2], "a.csv", [{"id": review_id, "text": texts[0]}])
    home.load(DAYS[2], "b.csv", [{"id": review_id, "text": texts[1]}])
    home.load(DAYS[0], "first.csv", [{"text": texts[0]}])
    home.load(DAYS[1], "second.csv", [{"text": texts[1]}])
    keys = [row["key"] for row in home.read_rows()]
    assert len(set(keys)) == len(keys)


def test_removing_an_edit_restores_the_earlier_version(home):
    home.load(DAYS[0], "shop.csv", STABLE_ROWS)
    home.load(DAYS[1], "shop.csv", EDITED_ROWS)
    home.remove(DAYS[1], "shop.csv")
    assert home.count_texts() == Counter(row["text"] for row in STABLE_ROWS)
    assert home.read_report(DAYS[0])["totals"]["reviews"] == 20


def test_backfill_keeps_the_first_keys(home):
    home.load(DAYS[2], "shop.csv", STABLE_ROWS[::2])
    keys = {row["key"] for row in home.read_rows()}
    home.load(DAYS[0], "other.csv", make_rows(20)[::2])
    assert {row["key"] for row in home.read_rows()} == keys


def test_removed_reviews_count_in_the_day_that_repeats_them(home):
    home.load(DAYS[0], "shop.csv", STABLE_ROWS)
    home.load(DAYS[2], "shop.csv", STABLE_ROWS)
    home.remove(DAYS[0], "shop.csv")
    assert Counter(str(row["day"]) for row in home.read_rows()) == {DAYS[2]: 20}


def test_late_file_keeps_reviews_of_expired_input(home):
    home.load(DAYS[0], "my shop.csv", make_rows(100))
    home.delete_input(DAYS[0], "my shop.csv")
    home.load(DAYS[0], "late.csv", make_rows(5, "late"))
    report = home.read_report(DAYS[0])
    assert report["totals"]["reviews"] == 105
    assert report["warnings"][0]["message"].endswith(f"veille remove {DAYS[0]} 'my shop.csv'")


@pytest.mark.parametrize("force", [False, True])
def test_replay_relabels_stored_reviews_of_expired_input(home, force):
    home.load(DAYS[0], "shop.csv", make_rows(4) + RATINGS)
    totals, rows = home.read_report(DAYS[0])["totals"], home.read_rows()
    home.delete_input(DAYS[0], "shop.csv")
    home.configure(themes={"noise": "How loud it is", "size": "Too big"})
    home.pipeline.close_day(DAYS[0], force=force)
    report = home.read_report(DAYS[0])
    assert report["totals"]["by_theme"].keys() == {"noise", "size"}
    assert report["totals"]["rows"] == totals["rows"]
    assert {row["key"] for row in home.read_rows()} == {row["key"] for row in rows}
    assert {row["fingerprint"] for row in home.read_rows()} == {report["fingerprint"]}


def test_deleting_an_invalid_replacement_restores_the_reviews(home):
    home.load(DAYS[0], "shop.csv", STABLE_ROWS)
    home.load(DAYS[0], "shop.csv", [{"amount": 3}])
    assert home.pipeline.state_store.get(Day, DAYS[0]).status == "failed"
    home.delete_input(DAYS[0], "shop.csv")
    home.pipeline.close_day(DAYS[0])
    assert home.pipeline.state_store.get(Day, DAYS[0]).status == "ok"
    assert len(home.read_rows()) == 20


def test_backfill_rebuilds_later_report_without_notification(home):
    home.load(DAYS[1], "shop.csv", make_rows(4, date=DAYS[1]))
    home.load(DAYS[0], "shop.csv", make_rows(4, date=DAYS[0]))
    assert [summary["date"] for summary in home.read_report(DAYS[1])["history"]] == [DAYS[0]]
    assert [outcome.id for outcome in home.pipeline.bus.outcomes] == [
        f"{DAYS[1]}-1",
        f"{DAYS[0]}-1",
    ]


def test_replay_applies_new_language_without_model_call(home):
    themes = {"noise": "How loud it is", "size": "Too big"}
    home.configure(themes=themes)
    home.load(DAYS[0], "shop.csv", make_rows(4))
    call_count = len(home.server.calls)
    home.configure(themes=themes, language="fr")
    home.pipeline.close_day(DAYS[0])
    assert home.read_report(DAYS[0])["language"] == "fr"
    assert len(home.server.calls) == call_count


def test_backfill_without_recipients_notifies_none_for_later_day(home):
    notified_ids = []

    class RecordingComponents(CountersOnlyComponents):
        def send_notification(self, target, outcome, get_page, delivered_ids):
            notified_ids.append(outcome.id)
            return True

    home.configure(notify={"readers": "json://127.0.0.1:1/"})
    home.pipeline.handler_components = RecordingComponents()
    home.load(DAYS[1], "shop.csv", STABLE_ROWS)
    home.load(DAYS[0], "shop.csv", STABLE_ROWS[:5], notify_recipients=False)
    assert home.read_report(DAYS[1])["totals"]["reviews"] == 15
    assert notified_ids == [f"{DAYS[1]}-1"]
