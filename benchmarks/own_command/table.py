"""The results as Markdown tables."""

import statistics
from collections import defaultdict

from benchmarks.own_command.additions import EXITS_EARLY

MODES = ("cold", "warm")
WRONG_GREEN, NEEDLESS_BLOCK = "wrong green", "needless block"


def disagreements(row: dict) -> dict[str, str]:
    """How each proof of a fault differs from the own command. A proof that crashes or hangs counts as a block."""
    if _hung(row):
        return {}
    if _red(row):
        return {mode: WRONG_GREEN for mode in MODES if row[mode]["exit_code"] == 0}
    return {mode: NEEDLESS_BLOCK for mode in MODES if row[mode]["exit_code"] != 0 and row["kind"] != EXITS_EARLY}


def render(rows: list[dict]) -> str:
    tried = [row for row in rows if not _hung(row)]
    if not tried:
        return f"No results. {len(rows)} faults were skipped since the own command hung."
    early = [row for row in tried if row["kind"] == EXITS_EARLY and not _red(row)]
    cold, warm = (sum(row[mode]["exit_code"] != 0 for row in early) for mode in MODES)
    unreported = [f"{row['project']} {row['id']} {mode}" for row in tried for mode in MODES if not row[mode]["result"]]
    strengths = sorted({row["strength"] or "default" for row in tried})
    return "\n\n".join(
        [
            f"{len(tried)} faults, and {len(rows) - len(tried)} more skipped since the own command hung. "
            f"Strength: {', '.join(strengths)}. Each pair of numbers is cold / warm.",
            *(_table(tried, key) for key in ("language", "kind", "role", "project")),
            f"The own command was green for {len(early)} faults that exit with 0 early. We block {cold} / {warm} of "
            "them, which the tables do not count as needless.",
            f"Proofs that ended without a report, and count as blocks: {', '.join(unreported) or 'none'}.",
            *(_disagreement(row) for row in tried if disagreements(row)),
        ]
    )


def _hung(row: dict) -> bool:
    return row["own"]["exit_code"] is None


def _red(row: dict) -> bool:
    return row["own"]["exit_code"] != 0


def _table(rows: list[dict], key: str) -> str:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    heads = [key.capitalize(), "Own command red", "and we exit 0", "Own command green", "and we block"]
    heads += ["Own CPU, median", "Our CPU, median", "Ratio, median"]
    lines = [heads, ["---"] * len(heads)]
    lines += [[name, *_cells(group)] for name, group in (*sorted(groups.items()), ("**all**", rows))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(rows: list[dict]) -> list[str]:
    def count(disagreement: str) -> str:
        return " / ".join(str(sum(disagreements(row).get(mode) == disagreement for row in rows)) for mode in MODES)

    red = sum(map(_red, rows))
    own, *ours = (f"{statistics.median(row[run]['cpu'] for row in rows):.1f} s" for run in ("own", *MODES))
    ratios = (statistics.median(row[mode]["cpu"] / max(row["own"]["cpu"], 0.01) for row in rows) for mode in MODES)
    counts = [str(red), count(WRONG_GREEN), str(len(rows) - red), count(NEEDLESS_BLOCK)]
    return [*counts, own, " / ".join(ours), " / ".join(f"{ratio:.1f}" for ratio in ratios)]


def _disagreement(row: dict) -> str:
    found = disagreements(row)
    runs = "; ".join(f"{mode}: {how}, {row[mode]['result']} {row[mode]['blocking'][:2]}" for mode, how in found.items())
    again = row.get("own_again", row["own"])["exit_code"]
    flaky = "" if (again != 0) == _red(row) else " The own command gave another result when it was repeated."
    return f"- {row['project']} {row['id']}, {row['kind']} in {row['file']}. {runs}.{flaky}"
