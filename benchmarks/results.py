"""Collects benchmark results, and writes them to the terminal, to JSON and to a Markdown page."""

import json
import re
from dataclasses import dataclass, field

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

TABLE_HEADERS = {
    "topics": ("Tool", "Seconds", "Peak MB", "Ratio"),
    "pipeline": ("Measure", "Result"),
    "cost": (
        "Tool",
        "Requests",
        "Tokens in",
        "Tokens out",
        "$ per million",
        "Veille's relative cost",
        "On the flex tier",
    ),
    "dropped": ("One prediction dropped", "Wrong labels", "Extra cost"),
    "other": ("Measure", "Result"),
    "timings": ("Seconds", "10 rows", "100,000 rows", "Long reviews", "100 themes", "1,000 files"),
    "embedded_timings": ("Seconds", "10 rows", "1,000 rows"),
    "queries": (
        "Dataset",
        "Report, 5 years",
        "Report, quarter",
        "First view",
        "Median view",
        "95th percentile",
        "Views under 0.5 s",
        "Explorer, MB",
    ),
}


@dataclass
class Results:
    metrics: dict = field(default_factory=dict)
    tables: dict = field(default_factory=lambda: {name: [] for name in TABLE_HEADERS})

    def add_row(self, table_name, *cells):
        """Append a row. Its first cell identifies it, and must be unique across all tables."""
        self.tables[table_name].append([str(cell) for cell in cells])

    def print_tables(self):
        console = Console(markup=False, highlight=False)
        console.width = max(console.width, 120)
        for name, rows in reversed(self.tables.items()):
            table = Table(*TABLE_HEADERS[name], box=SIMPLE_HEAD)
            for row in rows:
                table.add_row(*row)
            if rows:
                console.print(table)

    def save_metrics(self, path):
        """Merge the metrics into the JSON file `path`, keeping those of other benchmarks."""
        saved_metrics = json.loads(path.read_text()) if path.exists() else {}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(saved_metrics | self.metrics, indent=1) + "\n")

    def update_page(self, path):
        """Replace the matching table rows in the Markdown file `path`. Return unmatched rows."""
        page_text, unmatched_lines = path.read_text(), []
        for row in (row for rows in self.tables.values() for row in rows):
            line = f"| {' | '.join(row)} |"
            page_text, match_count = re.subn(rf"(?m)^\| {re.escape(row[0])} \|.*", line, page_text)
            if not match_count:
                unmatched_lines.append(line)
        path.write_text(page_text)
        return unmatched_lines
