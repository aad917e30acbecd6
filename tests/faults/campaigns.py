"""The campaigns that are put through faults."""

from tests.support import merged

FAULTS = ("throttle", "lose_requests", "lose_replies", "delay", "repeat", "ignore_bars")

TEXT = {"kind": "text", "options": None, "reward": "0.30", "page_size": 1}
DRAFT = {**TEXT, "kind": "transcript"}
CONTEST = {"kind": "ballot", "options": None, "show": [], "compare": ["text"]}
WORKFLOWS = [
    {"question": DRAFT, "controller": {"name": "turkit", "rounds": 2}},
    {"question": DRAFT, "controller": "turkontrol"},
    {"question": TEXT, "controller": {"name": "cascade", "suggestions": 2, "ballots": 1}},
    {"question": {"kind": "multi-label", "options": ["a", "b", "c"]}, "controller": "deluge"},
    {"question": {"kind": "rating", "options": [1, 2, 3]}, "controller": "hybrid-sort"},
    {"question": CONTEST, "controller": "tournament"},
    {"question": CONTEST, "controller": "next-vote"},
    {"question": TEXT, "controller": "selection"},
]


def stage(name, controller, question=None, **more):
    usual = {"prompt": "Is it so?", "show": ["text"], "options": ["yes", "no"]}
    return {
        "name": name,
        "controller": controller,
        "question": merged(usual, question or {}),
        **more,
    }


def random_work(rng):
    """Plain questions, a workflow or stages."""
    plain = ["adaptive", "j-of-k", "threshold", "generous", {"name": "fixed", "votes": 4}]
    controller, workflow, draw = rng.choice(plain), rng.choice(WORKFLOWS), rng.random()
    if draw < 0.6:
        return {"controller": controller}
    limits = {"budget": rng.choice(["2.50", "8.00"])}
    if draw < 0.85:
        return {**workflow, "limits": limits}
    stages = [stage("first", controller), stage("second", **workflow, only={"first": "yes"})]
    return {"question": None, "stages": stages, "limits": limits}


def random_campaign(rng):
    faults = {name: rng.choice([0, 0, 0.1, 0.3]) for name in FAULTS}
    terms = {
        "seed": rng.randrange(10**6),
        "policy": {"least_pages": rng.choice([2, 5])},
        "market": {
            "mode": rng.choice(["posted", "hosted"]),
            "deduplicates": rng.random() < 0.5,
            "workers": rng.choice([4, 12]),
            "page_size": rng.choice([2, 4]),
            "activity": 0.8,
            "drop_outs": 0.1,
            "stragglers": 0.1,
            "skips": 0.05,
            "seconds_per_question": 50,
            "time_allowed": "10m",
            "lifetime": rng.choice(["20m", "1d"]),
            "faults": faults,
        },
        "limits": {
            "budget": rng.choice(["1.00", "2.50", "4.00"]),
            "responses_per_item": rng.choice([2, 3, 5]),
            "responses_per_worker": rng.choice([4, 7, 100]),
            "responses": rng.choice([None, None, 17]),
            "deadline": rng.choice([None, None, None, "40m"]),
        },
    }
    work = random_work(rng)
    # `merged` would drop the None that takes the usual question away.
    return {**terms, **work, "limits": terms["limits"] | work.get("limits", {})}
