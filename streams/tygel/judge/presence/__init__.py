"""Rules on what is running, and whether it can be heard."""

from tygel.judge.presence.blindness import BlindnessWatch
from tygel.judge.presence.novelty import NoveltyWatch
from tygel.judge.presence.revision import RevisionWatch
from tygel.judge.presence.swap import SwapWatch
from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = []
THOROUGH: list[type[Watch]] = [BlindnessWatch, RevisionWatch, SwapWatch, NoveltyWatch]
