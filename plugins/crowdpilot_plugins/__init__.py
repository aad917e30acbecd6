"""The built-in plugins. They load as a stranger's would, and each is imported when chosen."""

from crowdpilot.sdk import Entry, hookimpl


def _entry(name: str, target: str, summary: str) -> Entry:
    return Entry(name, summary, f"{__name__}.{target}")


@hookimpl
def register_question_kinds() -> list[Entry]:
    return [_entry("choice", "questions.choice:Choice", "Pick one of a list of options.")]


@hookimpl
def register_aggregators() -> list[Entry]:
    return [
        _entry("majority", "aggregators.majority:Majority", "The option with the most votes."),
        _entry(
            "weighted-vote",
            "aggregators.weighted_vote:WeightedVote",
            "Votes weighted by each worker's learned accuracy.",
        ),
        _entry(
            "dawid-skene",
            "aggregators.dawid_skene:DawidSkene",
            "A smoothed confusion matrix for each worker.",
        ),
    ]


@hookimpl
def register_controllers() -> list[Entry]:
    return [
        _entry(
            "adaptive",
            "controllers.adaptive:Adaptive",
            "Buys the responses that avoid the most errors for their price.",
        ),
        _entry("fixed", "controllers.fixed:Fixed", "The same number of votes for every question."),
        _entry("j-of-k", "controllers.j_of_k:JOfK", "Stops when j of at most k votes agree."),
        _entry(
            "threshold",
            "controllers.threshold:Threshold",
            "Asks until each answer is confident enough.",
        ),
        _entry(
            "ballot-pomdp",
            "controllers.ballot_pomdp:BallotPomdp",
            "Dai's planner, which allows for questions of unknown difficulty.",
        ),
    ]


@hookimpl
def register_routers() -> list[Entry]:
    return [
        _entry(
            "most-valuable",
            "routers.most_valuable:MostValuable",
            "The most valuable asks first, to whoever comes.",
        )
    ]


@hookimpl
def register_policies() -> list[Entry]:
    return [
        _entry(
            "waves",
            "policies.waves:Waves",
            "Releases work in waves, so that later asks gain from earlier answers.",
        )
    ]
