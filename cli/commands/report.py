"""`veille report`."""

import json

from cli.commands.options import (
    ConfigOption,
    FilterOption,
    FromOption,
    HomeOption,
    JsonOption,
    ToOption,
    load_dataset_platform,
)
from cli.commands.terminal import print_json, print_line
from shared.dataset.query import Query, parse_filters


def report_period(
    start_date: FromOption = None,
    end_date: ToOption = None,
    filters: FilterOption = None,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Build the report of any period and filter, compared with the period before."""
    from cli.commands.results import print_findings
    from cli.runtime.queries import create_period_report, save_period_page
    from shared.storage.serialization import encode_artifact

    query = Query(start_date=start_date, end_date=end_date, filters=parse_filters(filters or ()))
    platform = load_dataset_platform(home, config)
    report = create_period_report(query, platform)
    if as_json:
        print_json(json.loads(encode_artifact(report)))
        return
    print_findings(report)
    if report.totals.row_count:
        print_line(f"Report: {save_period_page(report, platform)}", "bold")
