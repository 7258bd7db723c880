"""`tygel status`."""

import json

from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, Url


def status(url: Url = DEFAULT_URL, data: DataFolder = DEFAULT_DATA, as_json: AsJson = False) -> None:
    """Show standing triggers, and each configuration's level and rates."""
    from tygel.cli.client import Client
    from tygel.cli.show import out, show_configurations, show_triggers

    client = Client(url, data)
    triggers = [trigger for trigger in client.everything("triggers", status="firing") if trigger["status"] == "firing"]
    configurations = client.everything("configurations")
    if as_json:
        print(json.dumps({"triggers": triggers, "configurations": configurations}))
        return
    show_triggers(triggers)
    out.print("" if triggers else "No trigger stands.\n")
    show_configurations(configurations)
