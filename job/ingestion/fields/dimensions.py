"""Selects and normalizes the dimension columns, and the column that names the app or brand."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from job.ingestion.fields.candidates import Candidate
from job.ingestion.fields.column_names import normalize_column_name
from job.ingestion.fields.texts import convert_to_string, sanitize_text

BRAND = "_brand"
"""The key of the app or brand column. It is part of the source name, and is not a dimension."""

_MAX_VALUE_LENGTH = 200
_NULL_VALUES = frozenset(("", "-", "n/a", "#n/a", "nan", "null", "none", "\\n"))
_PLAY_FILE_PATTERN = re.compile(r"reviews_((?:[a-z]\w*\.)+[a-z]\w*)_\d{6}(?!\d)", re.IGNORECASE)

# The names of each dimension are in priority order.
_KNOWN_NAMES = {
    "app_version": """app version name, app version, application version, review created version,
        app version string, version name, version app, version application, im version, version,
        versione, versao, versie, wersja, версия, версия приложения, バージョン,
        app version code""",
    "country": """country, country code, review country, reviewer country, consumer country code,
        consumer country, customer country, user country, author country, country name, territory,
        storefront, marketplace, pays, code pays, land, pais, paese, kraj, страна, 国""",
    "language": """language, review language, reviewer language, language code, user language,
        original language, lang, locale, langue, sprache, idioma, lingua, taal, język, språk, язык,
        言語""",
    "device": """device, device name, device model, device type, appareil, gerät, dispositivo,
        apparaat, urządzenie, устройство, 端末, デバイス""",
    "product": """product name, product title, product, item name, produit, nom produit, produkt,
        produktname, producto, nombre del producto, produto, nome do produto, prodotto,
        nome prodotto, nazwa produktu, товар, продукт, 商品名, 商品, product handle, product sku,
        sku, asin, product id""",
    "location": """location name, location, store name, store, branch, branch name, place name,
        hotel name, restaurant name, magasin, boutique, établissement, agence, lieu, standort,
        filiale, tienda, sucursal, nombre del lugar, loja, negozio, vestiging, locatie, sklep,
        магазин, филиал, 店舗, 店舗名, location id""",
    BRAND: """package name, app name, application name, app, app id, bundle id, brand, brand name,
        business unit name, business unit display name, business unit, domain url, marque, marke,
        marca, merk, marka, бренд, ブランド""",
}
_MATCHES_BY_NAME = {
    normalize_column_name(name): (dimension, rank)
    for dimension, names in _KNOWN_NAMES.items()
    for rank, name in enumerate(names.split(","))
}
_EXCLUDED_PARENT_PATTERN = re.compile("repl(?:y|ie)|response|translat", re.IGNORECASE)
_PERSON_PARENT_PATTERN = re.compile("author|user(?!comment)|consumer|customer|reviewer", re.I)


@functools.lru_cache(maxsize=4096)
def match_dimension_name(name: str) -> tuple[str, int] | None:
    """Return the dimension that a column called `name` holds and the match's rank, or None."""
    parent, _, leaf = name.removesuffix(".label").rpartition(".")
    if _EXCLUDED_PARENT_PATTERN.search(parent):
        return None
    match = _MATCHES_BY_NAME.get(normalize_column_name(f"{parent.rpartition('.')[2]} {leaf}"))
    if match is None and (match := _MATCHES_BY_NAME.get(normalize_column_name(leaf))):
        # The location of an author can be a postal address.
        if match[0] == "location" and _PERSON_PARENT_PATTERN.search(parent):
            return None
        return match[0], match[1] + 100
    return match


def find_dimension_columns(candidates: Sequence[Candidate]) -> dict[str, int]:
    """Return the index of the best-ranked column of each built-in dimension, and of `BRAND`."""
    matches = sorted(
        (match[1], candidate.index, match[0])
        for candidate in candidates
        if (match := match_dimension_name(candidate.name)) and _fits_dimension(candidate, match[0])
    )
    return {dimension: index for _, index, dimension in reversed(matches)}


def _fits_dimension(candidate: Candidate, dimension: str) -> bool:
    profile = candidate.profile
    if normalize_column_name(candidate.name.rpartition(".")[2]) == "location" and profile.ratings:
        return not profile.is_typed  # Hotel reviews rate the location.
    # "no" is also Norway and Norwegian.
    return not profile.is_address and (
        dimension in ("country", "language") or not profile.is_boolean
    )


class DimensionParser:
    """Converts the cells of a file's dimension columns, and collects its apps or brands."""

    def __init__(self, file_name: str) -> None:
        match = _PLAY_FILE_PATTERN.search(file_name.rpartition("/")[2])
        self._file_brand = match[1] if match else None
        self._brands: set[str] = set()
        self._parse_cached = functools.lru_cache(maxsize=16_384)(self._parse_values)

    @property
    def brand(self) -> str | None:
        """The app or brand of the parsed rows, or None if they name none or several."""
        return min(self._brands) if len(self._brands) == 1 else self._file_brand

    def parse_dimensions(self, names: tuple[str, ...], values: Sequence[object]) -> dict[str, str]:
        """Return the non-empty `values` by name. Rows with equal values share the result."""
        try:
            return self._parse_cached(names, values)
        except TypeError:  # A JSON list or object is unhashable.
            return self._parse_values(names, values)

    def _parse_values(self, names: tuple[str, ...], values: Sequence[object]) -> dict[str, str]:
        dimensions = {
            name: text
            for name, value in zip(names, values, strict=True)
            if (text := _normalize_value(name, value))
        }
        if brand := dimensions.pop(BRAND, None):
            if len(self._brands) < 2:
                self._brands.add(brand)
            # A file with several apps is one source, in which `product` separates them.
            if "product" not in names:
                dimensions["product"] = brand
        return dimensions


def _normalize_value(name: str, value: object) -> str:
    text = unicodedata.normalize("NFC", (convert_to_string(value) or "")[:_MAX_VALUE_LENGTH])
    text = " ".join((text if text.isprintable() else sanitize_text(text)).split())
    if text.lower() in _NULL_VALUES:
        return ""
    if name == "language" and len(text) == 2:
        return text.lower()
    if name == "country" and len(text) <= 3 and text.isascii():
        return _convert_to_alpha_2(text.upper())
    return text


def _convert_to_alpha_2(country_code: str) -> str:
    """Return the two-letter form of `country_code`. App Store Connect writes three letters."""
    from babel.core import get_global

    aliases = get_global("territory_aliases").get(country_code, ())
    return str(aliases[0]) if len(aliases) == 1 else country_code
