"""`tocsin status`."""

from schemas.records import Status
from tocsin.cli.options import DEFAULT_HOME, Format, FormatOption, HomeOption, new_app
from tocsin.cli.output import emit, plain, print_table
from tocsin.cli.remote import TokenOption, UrlOption, connected

app = new_app()


@app.command()
def status(
    form: FormatOption = Format.TABLE,
    home: HomeOption = DEFAULT_HOME,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Print the health of sources and stages."""
    if url:
        with connected(url, token, home) as client:
            now, place = Status.model_validate(client.status()), f"at {client.url}"
    else:
        from broker.pipeline.broker import Broker
        from broker.pipeline.status import status as gather

        with Broker(home) as broker:
            now, place = gather(broker), f"in {broker.home}"
    if form is not Format.TABLE:
        emit(now.model_dump(mode="json"), form)
        return

    print(f"{'Simulated alerts' if now.simulated else 'Alerts'} {place}")
    for name, total in now.totals.items():
        print(f"  {name:<12}{total:>12,}{now.rates_per_second[name]:>10.1f}/s")
    print("Batches waiting: " + ", ".join(f"{stage} {n}" for stage, n in now.lag_batches.items()))
    rows = [
        {
            "part": part,
            "name": member.name,
            "ok": "yes" if member.ok else "no",
            "says": member.message,
        }
        for part, members in now.parts.items()
        for member in members
    ]
    if rows:
        print()
        print_table(rows, list(rows[0]))
    if now.missing_catalog_kinds:
        print(f"\nNo catalogue of these kinds: {', '.join(now.missing_catalog_kinds)}.")
        print("'tocsin catalog fetch starter' gets a sensible set.")
    for note in now.notes:
        print(plain(f"Note: {note}"))
    for problem in now.problems:
        print(plain(f"Problem: {problem}"))
