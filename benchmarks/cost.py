"""Measures each tool's model cost for the same reviews and labels, with an empty cache."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.corpus import write_reviews
from benchmarks.environments import install_peer, load_token_counter
from benchmarks.peer import PEER_NAMES, run_peer
from benchmarks.provider import BenchmarkServer
from benchmarks.veille import VeilleRunner

SHORT_REVIEW_COUNT = 2000
LONG_REVIEW_COUNT = 500
MAX_CONCURRENT_RUNS = 4
"""Runs can overlap because each has its own server, and cost does not depend on speed."""

_COMPACT_SUFFIX = " with Veille's notation"
_FLEX_TOOL = "veille on the flex tier"
_TOOLS = ["veille", _FLEX_TOOL, *PEER_NAMES, *(name + _COMPACT_SUFFIX for name in PEER_NAMES)]


def run_benchmark(corpus, output_directory, results):
    for name in PEER_NAMES:
        install_peer(name)
    samples = {
        "short": corpus.short_texts[:SHORT_REVIEW_COUNT],
        "long": corpus.long_texts[:LONG_REVIEW_COUNT],
    }
    with ThreadPoolExecutor(MAX_CONCURRENT_RUNS) as pool:
        futures = {
            sample: {
                tool: pool.submit(
                    _measure_usage, tool, texts, output_directory / f"{sample} {tool}"
                )
                for tool in _TOOLS
            }
            for sample, texts in samples.items()
            if texts
        }
    usage = {
        sample: {tool: future.result() for tool, future in futures_by_tool.items()}
        for sample, futures_by_tool in futures.items()
    }
    for sample, usage_by_tool in usage.items():
        _add_cost_rows(sample, usage_by_tool, results)
    results.metrics["cost"] = usage
    results.metrics["cost_per_million_reviews"] = {
        tool: usage["short"][tool]["cost_per_million_reviews"] for tool in ("veille", *PEER_NAMES)
    } | {"veille_flex": usage["short"][_FLEX_TOOL]["cost_per_million_reviews"]}
    veille_usage = usage["short"]["veille"]
    results.add_row(
        "pipeline",
        "Overhead tokens per review",
        f"{veille_usage['beyond_text_in']:.2f} in, {veille_usage['beyond_text_out']:.2f} out",
    )


def _measure_usage(tool, texts, output_directory):
    estimate = {}
    with BenchmarkServer() as server:
        if tool in ("veille", _FLEX_TOOL):
            tier = "flex" if tool == _FLEX_TOOL else "standard"
            runner = VeilleRunner(output_directory, server, VEILLE_MODEL__TIER=tier)
            input_path = write_reviews(output_directory / "reviews.jsonl", texts)
            runner.time_command("estimate", input_path, "--json")
            estimate = {"estimated": runner.read_json_output()["usage"]["cost"] / len(texts) * 1e6}
            runner.time_run(input_path)
            wrong_label_count = runner.count_wrong_labels(len(texts))
        else:
            wrong_label_count = run_peer(
                tool.removesuffix(_COMPACT_SUFFIX),
                texts,
                server,
                output_directory,
                is_compact=tool.endswith(_COMPACT_SUFFIX),
            )
    if wrong_label_count:
        raise RuntimeError(f"The run is invalid: {tool} has {wrong_label_count} wrong labels.")
    calls, unique_texts = server.billed_calls, set(texts)
    batch_calls = [call for call in calls if call.reviews]
    text_tokens = sum(map(load_token_counter(), unique_texts))
    overhead_input_tokens = sum(call.input_tokens for call in batch_calls) - text_tokens
    return estimate | {
        "reviews": len(texts),
        "requests": len(calls),
        "tokens_in": sum(call.input_tokens for call in calls) / len(texts),
        "tokens_out": sum(call.output_tokens for call in calls) / len(texts),
        "beyond_text_in": overhead_input_tokens / len(unique_texts),
        "beyond_text_out": sum(call.output_tokens for call in batch_calls) / len(unique_texts),
        "cost_per_million_reviews": server.cost_usd / len(texts) * 1e6,
    }


def _add_cost_rows(sample, usage_by_tool, results):
    veille_cost, flex_cost = (
        usage_by_tool[tool]["cost_per_million_reviews"] for tool in ("veille", _FLEX_TOOL)
    )
    for tool, usage in usage_by_tool.items():
        name, _, notation = tool.partition(" ")
        cost = usage["cost_per_million_reviews"]
        results.add_row(
            "cost",
            f"{PEER_NAMES.get(name, 'Veille')} {notation}".strip() + f", {sample}",
            usage["requests"],
            f"{usage['tokens_in']:.1f}",
            f"{usage['tokens_out']:.1f}",
            f"{cost:.1f}",
            *(
                f"{own_cost / cost:.1%}" if name in PEER_NAMES else ""
                for own_cost in (veille_cost, flex_cost)
            ),
        )
    error = usage_by_tool["veille"]["estimated"] / veille_cost - 1
    results.add_row("other", f"`veille estimate` error, {sample} reviews", f"{error:+.0%}")
