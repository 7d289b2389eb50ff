"""`tocsin show`."""

from typing import Annotated, Any

import typer

from schemas.records import ObjectDetail
from tocsin.cli.options import DEFAULT_HOME, Format, FormatOption, HomeOption, new_app
from tocsin.cli.output import emit, plain, print_table
from tocsin.cli.remote import TokenOption, UrlOption, connected

app = new_app()

SHOWN_FROM = 0.01


@app.command()
def show(
    name: Annotated[str, typer.Argument(metavar="ID", help="Any id or name, or an alert's id.")],
    form: FormatOption = Format.TABLE,
    home: HomeOption = DEFAULT_HOME,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Print one object."""
    if url:
        with connected(url, token, home) as client:
            found = ObjectDetail.model_validate(client.object(name))
            if form is Format.TABLE:
                nodes = client.posterior(name, explain=True)["explanation"]
                findings = [finding["text"] for finding in client.context(name)["findings"]]
    else:
        from broker.pipeline import objects
        from broker.pipeline.annotate import describe
        from broker.pipeline.broker import Broker

        with Broker(home) as broker:
            found = objects.detail(broker, name)
            if form is Format.TABLE:
                nodes = objects.posterior(broker, name, explain=True).explanation
                context = describe(broker, found.id, objects.load_one(broker, name).current)
                findings = [finding.text for finding in context.findings]
    if form is Format.TABLE:
        _print(found)
        _print_reasons(nodes or [], findings)
    else:
        emit(found.model_dump(mode="json"), form)


def _print(found: ObjectDetail) -> None:
    facts = found.model_dump(exclude={"object_id", "probabilities", "notices", "names"})
    facts = {
        "id": facts.pop("id"),
        **facts,
        "names": ", ".join(n for n in found.names if n != found.id),
    }
    for fact, value in facts.items():
        if value is not None and value is not False and value != "":
            print(f"{fact:<18}{plain(value)}")
    rows = [
        {"class": name, "probability": f"{p:.3f}", "": "█" * round(20 * p)}
        for name, p in found.probabilities.items()
        if p >= SHOWN_FROM
    ]
    if rows:
        print()
        print_table(rows, list(rows[0]))


def _print_reasons(nodes: list[dict[str, Any]], findings: list[str]) -> None:
    rows = [
        {
            "for": node["favours"],
            "bits": f"{voice['bits']:+.1f}",
            "because": voice["text"],
            "expert": voice["expert"],
        }
        for node in nodes
        for voice in node["voices"]
    ]
    for table in (rows, [{"archives": finding} for finding in findings]):
        if table:
            print()
            print_table(table, list(table[0]))
