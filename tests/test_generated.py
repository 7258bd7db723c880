import pytest

from scripts.generate import COMMAND, ROOT, files

FILES = files()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    is_current = path.read_text() == FILES[path]
    assert is_current, f"run {COMMAND}"


@pytest.mark.parametrize("folder", ["dashboards/json", "schemas/events"])
def test_nothing_beside_them_is_made_by_hand(folder):
    assert set((ROOT / folder).iterdir()) <= FILES.keys()
