"""One item's questions, which between them have every widget."""

QUESTIONS = [
    {"name": "better", "kind": "pairwise", "prompt": "Which reply is better?"},
    {
        "name": "topics",
        "kind": "multi-label",
        "prompt": "What do they mention?",
        "options": ["price", "speed", "100%41 🙂"],
    },
    {"name": "days", "kind": "number", "prompt": "How many days?", "minimum": 0, "maximum": 30},
    {"name": "town", "kind": "text", "prompt": "Which town?", "max_length": 20},
    {"name": "gist", "kind": "transcript", "prompt": "Copy out the last sentence."},
    {"name": "late", "kind": "forecast", "prompt": "Will it be late?", "options": ["yes", "no"]},
]
ITEMS = [
    ["id", "left", "right"],
    ["i0", "It reaches Lisbon in three days, and costs nothing extra.", "Soon. Please wait."],
]


def every_widget(project):
    """Returns the changes to a campaign that ask them all."""
    project.items(ITEMS)
    return {"question": None, "questions": [it | {"show": ["left", "right"]} for it in QUESTIONS]}


def labels(project, campaign):
    """By question, each counted response or else why it does not count."""
    files = project.export(campaign)
    return {row["question"]: row["reason"] for row in files.uncounted} | {
        row["question"]: row["label"] for row in files.responses
    }
