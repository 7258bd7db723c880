"""How figures read, on a page, in a terminal and in a trigger's summary alike."""

from decimal import Decimal


def percent(share: float) -> str:
    """To three digits. It never rounds something down to nothing, nor up to everything."""
    if 0.999 < share < 1:
        return f"{100 - Decimal(f'{100 * (1 - share):.1g}'):f}%"
    return f"{Decimal(f'{100 * share:.3g}'):f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
