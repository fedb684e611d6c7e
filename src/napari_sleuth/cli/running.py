"""What every command shares: progress, errors, clusters and tables."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..files import atomic_write, check_writable, write_csv, write_rows
from ..progress import Progress, ProgressBar

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def job(*outputs: Path | None, scheduler: str | None = None) -> Iterator[Progress]:
    """Run a command's work with a progress bar. A fault that the user can mend exits with 1."""
    # Redirected on Windows, they would have a code page that lacks most letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        # Hours of work must not be lost to a mistyped output path.
        for output in filter(None, outputs):
            check_writable(output)
        with ExitStack() as stack:
            if scheduler is not None:
                _join_cluster(scheduler, stack)
            yield stack.enter_context(ProgressBar())
    except (ValueError, OSError, ImportError) as error:
        say(f"Error: {error}")
        raise typer.Exit(1) from error
    except KeyboardInterrupt:
        # A normal exit would wait for the tasks under way. Every write is atomic.
        say("Interrupted.")
        os._exit(130)


def say(message: str) -> None:
    """Tell the user something, outside the output that a pipe would carry."""
    typer.echo(message, err=True)


def table_path(path: Path | None) -> Path | None:
    """Check, as the options are parsed, that a table can be written under a name."""
    if path is not None and path.suffix.lower() not in (".csv", ".json"):
        raise typer.BadParameter("The name must end in .csv or .json.")
    return path


def emit(table: "pd.DataFrame", output: Path | None, as_json: bool) -> None:
    """Write a table to a file in the format of its name, or else to standard output."""
    as_json = as_json if output is None else output.suffix.lower() == ".json"
    if as_json:
        table = table.assign(**table.select_dtypes(exclude="number").map(_encodable))
    if output is None and as_json:
        typer.echo(table.to_json(orient="records"))
    elif output is None:
        write_rows(table, sys.stdout)
    elif as_json:
        with atomic_write(output) as draft:
            table.to_json(draft, orient="records")
    else:
        write_csv(table, output)


def _encodable(cell: object) -> object:
    """Spell out the bytes of a file name that are not UTF-8."""
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell


def _join_cluster(scheduler: str, stack: ExitStack) -> None:
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('--scheduler needs Dask: install the "cluster" extra.') from error
    stack.enter_context(Client(scheduler))
    stack.enter_context(joblib.parallel_config(backend="dask"))
