import io

import pytest

from cli.explorer.app import create_app
from cli.explorer.views import upload
from cli.runtime.config_edits import add_themes
from cli.runtime.first_import import FirstImport
from shared.domain.errors import UsageError
from shared.settings.root import load_settings
from tests.integration.explorer.sample import SAME_ORIGIN
from tests.support.waiting import wait_until


def post_files(client, *names):
    files = [(io.BytesIO(b"text\nLate parcel\n"), name) for name in names]
    return client.post("/upload", data={"files": files}, headers=SAME_ORIGIN)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([], "at least one file"),
        (["a.csv", "A.csv"], "different name"),
        (["a.pdf"], "not supported"),
        ([".a.csv"], "rename this file"),
        (["a" * 300 + ".csv"], "rename this file"),
    ],
)
def test_upload_rejects_unusable_names(make_workspace, names, expected):
    response = post_files(create_app(make_workspace()).test_client(), *names)
    assert response.status_code == 400
    assert expected in response.text


def test_upload_drops_directories_from_name(make_workspace):
    workspace = make_workspace()
    post_files(create_app(workspace).test_client(), "../../a.csv")
    wait_until(lambda: not workspace.first_import.is_busy)
    assert [file.name for file in workspace.first_import.files] == ["a.csv"]


def test_upload_rejects_body_over_limit(make_workspace, monkeypatch):
    monkeypatch.setattr(upload, "MAX_UPLOAD_MEGABYTES", 0)
    assert post_files(create_app(make_workspace()).test_client(), "a.csv").status_code == 413


def test_upload_is_rejected_when_dataset_has_reviews(client):
    assert post_files(client, "a.csv").status_code == 409


def test_first_import_on_cloud_run_names_command_instead_of_replacing_input(make_workspace):
    platform = make_workspace(explorer={"iap_audience": "audience"}).platform
    today = platform.settings.schedule.get_today(platform.clock.now())
    platform.object_store.write(name := f"incoming/{today}/a.csv", b"first upload")
    first_import = FirstImport([("a.csv", io.BytesIO(b"text\nLate parcel\n"))])
    first_import.start_run(platform)
    wait_until(lambda: not first_import.is_busy)
    assert f'veille remove {today} "a.csv"' in str(first_import.error)
    assert platform.object_store.read(name) == b"first upload"


def test_add_themes_preserves_existing_settings(tmp_path):
    (path := tmp_path / "veille.toml").write_text("# A comment\n[jobs]\nmax_tasks = 1")
    add_themes(path, "en", {'Délai "x"': "a\nb"})
    assert path.read_text().startswith("# A comment\n[jobs]\nmax_tasks = 1\n")
    assert load_settings(path).themes == {'Délai "x"': "a\nb"}


def test_add_themes_rejects_file_that_has_themes(tmp_path):
    (path := tmp_path / "veille.toml").write_text('[themes]\na = "b"\n')
    with pytest.raises(UsageError, match="already has"):
        add_themes(path, "en", {"c": "d"})
