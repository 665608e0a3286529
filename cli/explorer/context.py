"""The application's shared state, and the values that each request derives from it."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from flask import current_app, g, request

from cli.explorer.cached_dataset import CachedDataset
from cli.runtime.first_import import FirstImport
from cli.runtime.report_rebuilder import ReportRebuilder
from cli.runtime.upgrade import require_upgraded_dataset
from shared.analytics.issue_catalog import CATALOG_PATH, read_catalog
from shared.domain.issues import IssueCatalog
from shared.i18n.messages import Parameter
from shared.i18n.translator import Translator
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.platforms.factory import open_platform
from shared.settings.root import load_settings
from shared.settings.themes import Language
from shared.storage.ports import Platform, StoredObject

LANGUAGES: tuple[Language, ...] = get_args(Language)
LANGUAGE_PARAMETER = "lang"
LANGUAGE_COOKIE = "veille_language"


class Workspace:
    """The state that all requests share."""

    def __init__(self, platform: Platform, config_path: Path | None = None) -> None:
        """The first import saves its settings to `config_path`, which need not exist yet.

        Omit it inside `veille serve`, which has loaded the settings and handles the events.
        """
        self.platform = platform
        self.first_import: FirstImport | None = None
        self.import_lock = threading.Lock()
        self._config_path = config_path
        self._report_rebuilder = ReportRebuilder()
        self._lock = threading.Lock()
        self._dataset: CachedDataset | None = None
        self._catalog: tuple[StoredObject | None, IssueCatalog] = None, IssueCatalog()

    @property
    def can_save_themes(self) -> bool:
        return self.is_standalone and not self.platform.settings.themes

    @property
    def is_standalone(self) -> bool:
        """Whether this process runs the days itself, so that edited settings take effect."""
        return bool(self._config_path) and isinstance(self.platform, EmbeddedPlatform)

    def rebuild_reports(self) -> None:
        """Start rebuilding the reports that an edit made stale, unless a service will."""
        if self.is_standalone:
            self._report_rebuilder.request_rebuild(self.platform)

    def edit_config(self, apply_edit: Callable[[Path], None]) -> None:
        """Call `apply_edit` with the config file's path, then reopen the platform from it."""
        assert self._config_path
        apply_edit(self._config_path)
        settings = load_settings(self._config_path, self.platform.settings.home)
        self.platform = open_platform(settings, self._config_path)

    def open_dataset(self) -> CachedDataset:
        """Load the dataset on the first call, and reload its changed files on later calls."""
        with self._lock:
            if self._dataset is None:
                require_upgraded_dataset(self.platform)
                self._dataset = CachedDataset(self.platform.object_store)
            else:
                self._dataset.refresh()
            return self._dataset

    def load_issue_catalog(self) -> IssueCatalog:
        """Return the issue catalog, which is decoded again only after it has changed."""
        cached_object, catalog = self._catalog
        if (stored_object := self.platform.object_store.stat(CATALOG_PATH)) != cached_object:
            catalog = read_catalog(self.platform.object_store)
            self._catalog = stored_object, catalog
        return catalog

    def close(self) -> None:
        if self._dataset:
            self._dataset.close()
        if self.first_import:
            if self.first_import.phase == "running" and isinstance(self.platform, EmbeddedPlatform):
                self.platform.runner.terminate_children()
            self.first_import.delete_files()


def get_workspace() -> Workspace:
    workspace: Workspace = current_app.extensions["workspace"]
    return workspace


def get_platform() -> Platform:
    return get_workspace().platform


def get_dataset() -> CachedDataset:
    """Return the dataset, which is refreshed once per request."""
    if "dataset" not in g:
        g.dataset = get_workspace().open_dataset()
    dataset: CachedDataset = g.dataset
    return dataset


def get_issue_catalog() -> IssueCatalog:
    if "issue_catalog" not in g:
        g.issue_catalog = get_workspace().load_issue_catalog()
    catalog: IssueCatalog = g.issue_catalog
    return catalog


def get_language() -> Language:
    """Return the language in the URL, else the one in the cookie, else the `language` setting."""
    requested = request.args.get(LANGUAGE_PARAMETER) or request.cookies.get(LANGUAGE_COOKIE)
    default = get_platform().settings.language
    return next((language for language in LANGUAGES if language == requested), default)


def get_translator() -> Translator:
    if "translator" not in g:
        g.translator = Translator(get_language())
    translator: Translator = g.translator
    return translator


def translate(code: str, count: int = 0, /, **parameters: Parameter) -> str:
    """Render the catalog entry `explorer_<code>`. `count` selects its plural form."""
    return get_translator()(f"explorer_{code}", count, **parameters)
