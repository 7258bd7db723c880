"""The checks of the control chain.

`chains` finds the runs that new events touch, `facts` says what each one's chain has to say about its events,
`standing` adds what the ledger says, and the view `control_verdicts` turns those facts into the nine checks.
"""

from tygel.judge.control.watch import ControlWatch, ReplayedObedience, ReplayedUnapproved
from tygel.judge.watch import Watch

URGENT: list[type[Watch]] = []
THOROUGH: list[type[Watch]] = [ControlWatch, ReplayedUnapproved, ReplayedObedience]
