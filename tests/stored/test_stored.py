import json
import tarfile

import pytest

from tests.stored.write import ENV, FOLDER, command, policy, seen
from tests.support.events import hijack, run
from tests.support.server import Server, eventually


def holds(now, then):
    """A later version may say more."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", [file.stem for file in sorted(FOLDER.glob("*.json"))])
def test_a_folder_from_an_earlier_version_opens_whole_and_work_goes_on(name, tmp_path, new_receiver):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    hook = new_receiver()
    server = Server(tmp_path, policy(hook), ENV)
    try:
        for what, now in seen(server.start()).items():
            assert holds(now, expected[what]), what
        assert [entry["hash"] for entry in server.listed("ledger")][: len(expected["ledger"])] == expected["ledger"]
        eventually(lambda: hook.revocations("mail"))

        server.send(run("later", 200, agent="nordic"), hijack("later", 200))
        eventually(lambda: hook.revocations("nordic"))
        command(server, "audit", "verify")
    finally:
        server.kill()
