"""Self-contained HTML pages of a search and of a discovery."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image as Pillow

from ..files import atomic_write

if TYPE_CHECKING:
    from ..patches import Detectors
    from ..retrieval import Index

# A long name is cut at its start, because a folder's files differ at the end.
STYLE = """
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { margin: 2em auto; max-width: 88em; padding: 0 1em }
h1, h2 { overflow-wrap: anywhere }
h2 { font-size: 1.05em; margin: 1em 0 .3em }
main { display: flex; flex-wrap: wrap; column-gap: 2em }
section div { display: flex; flex-wrap: wrap }
figure { margin: 0; padding: 4px; border-radius: 4px; width: var(--side) }
figure:first-child { background: #8883 }
img { display: block; width: var(--side); height: var(--side); object-fit: contain }
figcaption { font-size: .72em; white-space: nowrap; overflow: hidden; text-overflow: ellipsis;
  direction: rtl; text-align: left }
small { display: block; font-size: .72em; opacity: .7 }
"""


class Card(NamedTuple):
    picture: np.ndarray | None
    name: str
    detail: str = ""


def write_search_report(
    path: Path, index: "Index", queries: Sequence[str], results: Sequence[pd.DataFrame]
) -> None:
    """Write each query beside its results."""
    sections = []
    for query, table in zip(queries, results, strict=True):
        cards = [Card(index.thumbnail(index.encode(query)), "The query")]
        cards += [
            Card(index.thumbnail(found), Path(found).name, f"rank {rank}, score {score:.3f}")
            for rank, (found, score) in enumerate(table[["path", "score"]].values, 1)
        ]
        sections.append((Path(query).name, cards))
    key = "Each query is followed by the images most like it, best first."
    _write(path, f"Similar images among {len(index):,}", key, sections, side=128)


def write_discovery_report(path: Path, bank: "Detectors", images: Path, other: Path | None) -> None:
    """Write each detector's picture beside its best patches. `other` is the background."""
    sections = []
    for detector in bank:
        cards = [Card(detector.picture(), "Its edges")]
        for patch in detector.patches:
            row, column = np.reshape(patch.box, (2, 2)).mean(0)
            cards.append(
                Card(patch.picture, Path(patch.source).name, f"at {row:.0f}, {column:.0f}")
            )
        sections.append((f"{detector.name}: quality {detector.quality:.2f}", cards))
    title = f"{len(bank)} patches that recur in {images.resolve().name}"
    title += f", compared with {other.resolve().name}" if other else ""
    key = (
        "Each detector shows the edges that it looks for, then its best matches with the row and "
        "column of their centres. Quality, from 0 to 1, ranks the detectors of this run."
    )
    _write(path, title, key, sections, side=96)


def _write(
    path: Path, title: str, key: str, sections: Iterable[tuple[str, Sequence[Card]]], side: int
) -> None:
    body = "\n".join(
        f"<section><h2>{escape(heading)}</h2><div>{''.join(map(_figure, cards))}</div></section>"
        for heading, cards in sections
    )
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1><p>{key}</p>"
        f'<main style="--side: {side}px">{body}</main></html>'
    )
    with atomic_write(path) as draft:
        draft.write_text(page, "utf-8", "replace")


def _figure(card: Card) -> str:
    image, name = "", escape(card.name)
    if card.picture is not None:
        Pillow.fromarray(card.picture).save(jpeg := io.BytesIO(), "JPEG", quality=90, subsampling=0)
        encoded = base64.b64encode(jpeg.getvalue()).decode()
        image = f'<img alt="" src="data:image/jpeg;base64,{encoded}">'
    caption = f"<figcaption><bdi>{name}</bdi></figcaption>"
    return f'<figure title="{name}">{image}{caption}<small>{card.detail}</small></figure>'
