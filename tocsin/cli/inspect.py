"""`tocsin inspect`: parse packets and print what they hold, storing nothing."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from broker.formats.files import walk
from broker.formats.reader import PacketReader
from broker.formats.render import render_alerts
from schemas.alerts import Rejection
from schemas.errors import InvalidInputError
from tocsin.cli.options import DEFAULT_HOME, Format, FormatOption, HomeOption, new_app
from tocsin.cli.output import emit, remark

app = new_app()

COLUMNS = ("id", "format", "role", "time", "ra", "dec", "error_radius_deg")
COLUMNS_FOR_PEOPLE = (*COLUMNS, "photometry", "warnings")


@app.command()
def inspect(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders and tar archives.")],
    form: FormatOption = Format.TABLE,
    schema_dir: Annotated[
        Path | None, typer.Option(help="A folder of .avsc schemas for wire-format Avro.")
    ] = None,
    schema_registry: Annotated[
        str | None, typer.Option(help="The URL of a schema registry for wire-format Avro.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Parse packets and print what they hold, storing nothing.

    JSON is a line for each alert. What cannot be read is reported on standard error, and the
    exit status is 1 if nothing could be.
    """
    if (home / "tocsin.toml").is_file():
        from broker.config import load_settings

        settings = load_settings(home)
        schema_dir = schema_dir or settings.schema_dir
        schema_registry = schema_registry or settings.schema_registry
    kept = [home / "schemas"] if (home / "schemas").is_dir() else []
    reader = PacketReader(schema_dir, schema_registry, near=[*paths, *kept])
    rows, found = [], False
    for alert in _alerts(reader, paths):
        found = True
        if form is Format.JSON:
            print(json.dumps(alert, allow_nan=False))
        else:
            summary = {
                "photometry": len(alert["photometry"]),
                "warnings": "; ".join(alert["warnings"]),
            }
            rows.append({name: alert[name] for name in COLUMNS} | summary)
    if form is not Format.JSON:
        emit(rows, form, COLUMNS_FOR_PEOPLE)
    if not found:
        raise typer.Exit(1)


def _alerts(reader: PacketReader, paths: list[Path]) -> Iterator[dict[str, Any]]:
    item = None
    for item in walk(paths):
        if isinstance(item, Rejection):
            rejections = [item]
        else:
            parsed = reader.read([item])
            rejections = parsed.rejections
            for alert in render_alerts(parsed.alerts):
                yield alert | {"origin": item.origin}
        for rejection in rejections:
            remark(f"{rejection.packet.origin}: {rejection.reason}")
    if item is None:
        raise InvalidInputError("there are no files at these paths", "paths")
