import pytest

from scripts.generate import COMMAND, ROOT, files

FILES = files()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    is_current = path.read_text() == FILES[path]
    assert is_current, f"run {COMMAND}"


def test_no_dashboard_is_made_by_hand():
    assert set((ROOT / "dashboards/json").iterdir()) <= FILES.keys()
