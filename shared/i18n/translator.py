"""Locale-aware formatting of catalog messages, numbers, dates and lists.

Babel is imported on first use: every function imports this module, and most format nothing.
"""

import datetime as dt
from collections.abc import Sequence

from shared.i18n.messages import Parameter, build_message, render_message


class Translator:
    def __init__(self, language: str) -> None:
        from babel import Locale

        self._language = language
        self._locale = Locale.parse(self("locale"))

    def __call__(self, code: str, count: int = 0, /, **parameters: Parameter) -> str:
        """Render the template `code`. `count` selects its plural form."""
        return render_message(build_message(code, count=count, **parameters), self._language)

    def format_number(self, value: float, decimals: int = 0) -> str:
        from babel import numbers

        pattern = f"#,##0.{'0' * decimals}" if decimals else "#,##0"
        return numbers.format_decimal(round(value, decimals), pattern, self._locale)

    def format_signed(self, value: float, decimals: int = 0) -> str:
        rounded = round(value, decimals)
        sign = "+" if rounded > 0 else "−" if rounded else ""
        return sign + self.format_number(abs(rounded), decimals)

    def format_percent(self, ratio: float) -> str:
        """Format `ratio` as a percentage. A nonzero ratio is never displayed as 0%."""
        value = round_percentage(ratio)
        if ratio and not value:
            return "<" + self.format_percent(0.001)
        return self("percent", value=self.format_number(value, 0 if value == int(value) else 1))

    def format_date(self, iso_date: str, pattern_code: str = "date") -> str:
        """Format `iso_date` with the CLDR pattern that the catalog has under `pattern_code`."""
        from babel import dates

        date = dt.date.fromisoformat(iso_date)
        pattern = self(pattern_code, day=self("first_day") if date.day == 1 else "d")
        text = dates.format_date(date, pattern, self._locale)
        return text[:1].upper() + text[1:]

    def format_list(self, items: Sequence[str]) -> str:
        from babel import Locale, lists

        return lists.format_list(items, locale=Locale.parse(self("list_locale")))


def round_percentage(ratio: float) -> float:
    """Return `ratio` in percent: an integer from 10 to 99, and with one decimal otherwise."""
    value = 100 * ratio
    return round(value) if 10 <= value <= 99 else round(value, 1)
