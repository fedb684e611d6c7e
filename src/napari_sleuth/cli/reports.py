"""Self-contained HTML pages of a search and of a discovery."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image as Pillow

from ..files import atomic_write

if TYPE_CHECKING:
    from ..patches import Detectors
    from ..retrieval import Index

STYLE = """
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { margin: 2em auto; max-width: 76em; padding: 0 1em }
h2 { font-size: 1.1em; margin: 1.6em 0 .5em; overflow-wrap: anywhere }
section { display: grid; grid-template-columns: repeat(auto-fill, 136px); gap: 10px }
figure { margin: 0; padding: 4px; border-radius: 4px }
figure:first-child { background: #8884 }
img { display: block; width: 128px; height: 128px; object-fit: contain }
figcaption { font-size: .8em; overflow-wrap: anywhere }
"""

Card = tuple[np.ndarray | None, str]


def write_search_report(
    path: Path, index: "Index", queries: Sequence[str], results: Sequence[pd.DataFrame]
) -> None:
    """Write each query beside its results."""
    sections = []
    for query, table in zip(queries, results, strict=True):
        cards = [(index.thumbnail(index.encode(query)), "The query")]
        cards += [
            (index.thumbnail(found), f"{rank}. {Path(found).name} ({score:.3f})")
            for rank, (found, score) in enumerate(table[["path", "score"]].values, 1)
        ]
        sections.append((Path(query).name, cards))
    _write(path, f"Similar images among {len(index):,}", sections)


def write_discovery_report(path: Path, bank: "Detectors", name: str) -> None:
    """Write each detector's picture beside its best patches."""
    sections = []
    for rank, detector in enumerate(bank, 1):
        cards: list[Card] = [(detector.picture(), "The edges that it looks for")]
        cards += [(patch.picture, Path(patch.source).name) for patch in detector.patches]
        sections.append((f"{rank}. {detector.name} (rank score {detector.quality:.2f})", cards))
    _write(path, f"{len(bank)} patches that recur in {name}", sections)


def _write(path: Path, title: str, sections: Iterable[tuple[str, Sequence[Card]]]) -> None:
    body = "\n".join(
        f"<h2>{escape(heading)}</h2><section>{''.join(_figure(*card) for card in cards)}</section>"
        for heading, cards in sections
    )
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1>{body}</html>"
    )
    with atomic_write(path) as draft:
        draft.write_text(page, "utf-8", "replace")


def _figure(picture: np.ndarray | None, caption: str) -> str:
    image = ""
    if picture is not None:
        Pillow.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=88)
        encoded = base64.b64encode(jpeg.getvalue()).decode()
        image = f'<img alt="" src="data:image/jpeg;base64,{encoded}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
