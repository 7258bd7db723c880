"""Reads event files in pieces, so that size does not matter: JSON Lines, a JSON array, CSV and Parquet."""

from tygel.intake.files.piece import Piece
from tygel.intake.files.source import read_pieces

__all__ = ["Piece", "read_pieces"]
