"""Offers the built-in adapters. They load as a stranger's would, and only when chosen."""

from crowdpilot.sdk import Entry, hookimpl


@hookimpl
def register_adapters() -> list[Entry]:
    return [
        Entry(
            "mock", "A simulated crowd, with fees and faults.", f"{__package__}.mock.adapter:Mock"
        ),
        Entry(
            "mturk",
            "Amazon Mechanical Turk, or a service like it.",
            f"{__package__}.mturk.adapter:MTurk",
        ),
        Entry(
            "prolific",
            "Prolific's participants, on the work site.",
            f"{__package__}.prolific.adapter:Prolific",
        ),
        Entry(
            "outside",
            "Any crowd that comes by a link and leaves with a code.",
            f"{__package__}.walk_in.outside:Outside",
        ),
        Entry(
            "volunteer",
            "Unpaid people on the work site.",
            f"{__package__}.walk_in.volunteer:Volunteer",
        ),
        Entry("replay", "Sells recorded responses again.", f"{__package__}.replay.adapter:Replay"),
    ]
