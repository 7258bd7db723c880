"""Real parts that a machine may lack."""

import os
import shutil

import pytest


def lacking(what):
    """Skips the test and says why. In CI nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine lacks {what}")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(names[0])
