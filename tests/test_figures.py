import pytest

from tygel.figures import percent


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1e-7, "0.00001%"),
        (0.0125, "1.25%"),
        (0.1, "10%"),
        (41 / 88, "46.6%"),
        (0.999, "99.9%"),
        (0.9995, "99.95%"),
        (1 - 1e-7, "99.99999%"),
        (1, "100%"),
    ],
)
def test_a_share_has_three_digits_and_is_never_rounded_to_none_or_all(share, text):
    assert percent(share) == text
