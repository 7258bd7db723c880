"""What to do about a trigger, safest first."""

from dataclasses import dataclass

from tygel.autonomy.advice import restore_command
from tygel.autonomy.book import Book
from tygel.autonomy.gate import verdict
from tygel.autonomy.trigger import Trigger
from tygel.console.links import compare_url
from tygel.console.words import label, short

_FIRST_LOOK = {
    "blocker": "Open the run, and see what the agent did after the event.",
    "control": "Open the run, and find the enforcement point that let this through.",
    "blindness": "Check that the agent is up and can reach Tygel.",
    "evaluation": "Read the failed cases, fix them, and run the suite again.",
    "manual": "Ask the person who revoked it what must change first.",
    "outage": "Many agents are hit at once, so check the model provider and shared tools before any one agent.",
    "mix": "Check that this change in the agent's work was intended.",
    "model_swap": "Evaluate the model that now answers, or ask for the earlier one by its full name.",
    "new_pattern": "Find out where this new attack came from.",
    "health": "Check Tygel's log and the senders: this is about the monitoring itself.",
}


@dataclass(frozen=True)
class Step:
    text: str
    detail: str = ""
    command: str | None = None
    run_id: str | None = None
    comparison_url: str | None = None


def steps_for(trigger: Trigger, book: Book) -> list[Step]:
    """None is left once the trigger is closed."""
    if trigger.status != "firing":
        return []
    run_id = next(iter(trigger.evidence.get("run_ids", ())), None)
    steps = _rollback(trigger, book)
    if trigger.kind in _FIRST_LOOK or not steps:
        steps.append(Step(_FIRST_LOOK.get(trigger.kind, "Look for the cause in the runs behind it."), run_id=run_id))
    if trigger.kind == "revision":
        steps.append(Step("If the new version is wanted, promote it.", "A promotion clears this trigger."))
    elif trigger.caps:
        how = "That takes a newer, passing evaluation. Any other resolution leaves a review owed."
        steps.append(Step("Restore it once the cause is fixed.", how, restore_command(trigger)))
    return steps


def settle_command(review_id: str) -> str:
    return f"tygel settle {review_id} --reason 'what the review found'"


def _rollback(trigger: Trigger, book: Book) -> list[Step]:
    if not trigger.rollback_to:
        return []
    running = trigger.subject
    target = {key: value for key, value in trigger.rollback_to.items() if running.get(key) != value}
    versions = ", ".join(f"{short(key)} {value}" for key, value in target.items())
    then = verdict(book, {**running, **trigger.rollback_to})
    state = "is capped too, at" if then.trigger_ids else "is under no cap, and runs at"
    url = compare_url(running, target) if "agent" in running else None
    step = Step(f"Roll back to {versions}.", f"That version {state} {label(then.level)}.", comparison_url=url)
    return [step] if target else []
