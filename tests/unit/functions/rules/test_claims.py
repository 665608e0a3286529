from functions.rules.claims import build_claim, is_overdue, select_claim_files
from shared.domain.records import File, Slots
from shared.settings.root import Settings

SETTINGS = Settings()
DATE = "2027-01-03"


def make_file(name="a", day=DATE, **fields):
    return File(id=name, day=day, name=name, object_name=name, **fields)


def select_file_names(files, free_slot_count):
    return [file.name for file in select_claim_files(files, free_slot_count, SETTINGS)]


def test_select_claim_files_divides_small_files_between_slots():
    files = [
        make_file(str(size_bytes), estimated_size_bytes=size_bytes) for size_bytes in (1, 4, 2, 3)
    ]
    assert select_file_names(files, 1) == ["4", "3", "2", "1"]
    assert select_file_names(files, 2) == ["4", "2"]
    assert len(select_file_names([make_file(str(index)) for index in range(500)], 1)) == 100


def test_select_claim_files_prefers_older_day_then_isolated_file():
    files = [
        make_file("small"),
        make_file("large", estimated_size_bytes=50_000_000, task_count=4, is_isolated=True),
    ]
    assert select_file_names(files, 2) == ["large"]
    assert select_file_names([*files, make_file("old", day="2027-01-01")], 2) == ["old"]


def test_build_claim_adds_flex_window_to_timeout():
    settings = Settings(model={"provider": "gemini", "tier": "flex"})
    claim = build_claim([make_file(estimated_size_bytes=3_000_000)], Slots(), 0, settings)
    assert claim.timeout_seconds == (75 + 60) * 60


def test_claim_is_overdue_ten_minutes_after_timeout():
    claim = build_claim([make_file(estimated_size_bytes=3_000_000)], Slots(), 0, SETTINGS)
    assert claim.timeout_seconds == 75 * 60
    assert not is_overdue(claim, 85 * 60)
    assert is_overdue(claim, 85 * 60 + 1)
