"""`tygel grafana`."""

import os
from typing import Annotated

import typer

app = typer.Typer(help="Work with Grafana.", no_args_is_help=True)

Source = Annotated[str | None, typer.Option(metavar="NAME", help="The data source to open with, by name or uid.")]


@app.command()
def push(
    url: Annotated[
        str, typer.Option(envvar="GRAFANA_URL", help="Where Grafana is. GRAFANA_TOKEN holds an Editor's token.")
    ],
    folder: Annotated[str, typer.Option(help="The folder's title. It is made if it is missing.")] = "Tygel",
    prometheus: Source = None,
    clickhouse: Source = None,
) -> None:
    """Install the dashboards in an existing Grafana, over those of an earlier push."""
    from tygel.cli.show import err, out, plain
    from tygel.deliver.grafana import Grafana

    grafana = Grafana(url, os.environ.get("GRAFANA_TOKEN", "").strip())
    for title, address in grafana.push(folder, {"prometheus": prometheus, "clickhouse": clickhouse}):
        out.print(plain(f"{title}  {address}"), soft_wrap=True)
    for plugin in grafana.lacking:
        err.print(plain(f"Grafana has no data source of the type {plugin}; the dashboards that need one stay empty."))
