"""Counts and states of a project's images, from its file's index and without their objects."""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..objects import Thresholds
from .records import Entry
from .store import Store

State = Literal["untouched", "started", "found", "reviewed", "missing"]

# A guess is close if its score is this near its threshold, and a count is unusual this many
# standard deviations from the others.
CLOSE, UNUSUAL = 0.1, 3
WORST = 0.2  # of the images are marked for their close calls

# `Thresholds.accepts`, for one class.
_TALLY = """
SELECT label, total(iif(guess, fits AND ifnull(score >= least, 1), verdict IN ('', 'right'))),
    total(guess AND fits AND abs(score - least) < ?4), total(guess), total(verdict != '')
FROM (SELECT label, verdict, score, area BETWEEN ?2 AND ?3 AS fits, {least} AS least,
    verdict = '' AND maker IN ('finder', 'detector') AS guess FROM objects WHERE image = ?1)
GROUP BY label"""


class Tally(NamedTuple):
    """How far the work on an image is, its objects in each class, and how many were close calls."""

    state: State
    counts: Counter[str]
    close: int = 0


def tally(store: Store, entry: Entry, thresholds: Thresholds) -> Tally:
    """Count the objects of an image that are accepted."""
    cases = "".join(
        f"WHEN ?{6 + 2 * n} THEN ?{7 + 2 * n} " for n in range(len(thresholds.by_label))
    )
    rows = store.rows(
        _TALLY.format(least=f"CASE label {cases}ELSE ?5 END" if cases else "?5"),
        *(entry.id, *thresholds.areas, CLOSE, thresholds.score),
        *(value for pair in thresholds.by_label.items() for value in pair),
    )
    close, guesses, verdicts = (int(sum(row[n] for row in rows)) for n in (2, 3, 4))
    state: State = "started" if rows else "untouched"
    if entry.searched or guesses:
        state = "reviewed" if verdicts else "found"
    counts = Counter({label: int(count) for label, count, *_ in rows if count})
    return Tally("reviewed" if entry.reviewed else state, counts, close)


def doubts(tallies: dict[str, Tally]) -> pd.DataFrame:
    """Return the images that are found but not reviewed, and why each needs a look, worst first."""
    done = {name: x for name, x in tallies.items() if x.state in ("found", "reviewed")}
    # The roots of counts vary alike, by at least a half, whatever their size.
    roots = np.sqrt([each.counts.total() for each in done.values()])
    usual = np.median(roots) if done else 0
    spread = max(1.48 * np.median(abs(roots - usual)), 0.5) if done else 1
    rows = []
    for (name, each), root in zip(done.items(), roots, strict=True):
        count, oddness = each.counts.total(), abs(root - usual) / spread
        doubt = each.close / (count + each.close + 1)
        reason = f"{each.close:,} close call{'s' * (each.close > 1)}" if each.close else ""
        if not count or oddness > UNUSUAL:
            doubt = 1 + oddness
            reason = f"{count:,} found, where {usual**2:,.0f} is usual" if count else "none found"
        if each.state == "found":
            rows.append((name, doubt, reason))
    table = pd.DataFrame(rows, columns=["image", "doubt", "reason"])
    table = table.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)
    # Most images have a close call or two, and marking them all would say nothing.
    table.loc[(table["doubt"] < 1) & (table.index >= max(len(done) * WORST, 1)), "reason"] = ""
    return table
