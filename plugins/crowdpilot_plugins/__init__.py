"""The built-in plugins. They load as a stranger's would, and each is imported when chosen."""

from crowdpilot.sdk import Entry, hookimpl

_KINDS = [
    ("choice", "choice:Choice", "Pick one of a list of options."),
    ("multi-label", "multi_label:MultiLabel", "Tick all the options that apply."),
    ("number", "number:Number", "Estimate a quantity."),
    ("rating", "rating:Rating", "Pick a point on an ordered scale."),
    ("pairwise", "pairwise:Pairwise", "Say which of two things is better."),
    ("text", "text:Text", "Type a short answer."),
    ("transcript", "text:Transcript", "Transcribe or translate."),
    ("forecast", "forecast:Forecast", "Pick an option, and predict what others will pick."),
]
_AGGREGATORS = [
    ("auto", "auto.aggregator:Auto", "Blends several models, by the responses alone."),
    ("majority", "majority:Majority", "The option with the most votes."),
    ("shares", "shares:Shares", "Vote shares, for questions of opinion."),
    ("weighted-vote", "weighted_vote:WeightedVote", "Votes weighted by smoothed accuracies."),
    ("one-coin", "one_coin:OneCoin", "Dawid-Skene with one accuracy for each worker."),
    ("dawid-skene", "dawid_skene:DawidSkene", "A confusion matrix for each worker."),
    ("glad", "glad:Glad", "Worker ability against item difficulty."),
    ("mace", "mace:Mace", "Each worker either knows, or guesses by habit."),
    ("bwa", "bwa:Bwa", "A Bayesian weighted average."),
    ("ebcc", "ebcc:Ebcc", "Confusion matrices by hidden subtypes of each class."),
    ("community-bcc", "community_bcc:CommunityBcc", "Confusion matrices shared in communities."),
    ("welinder", "welinder:Welinder", "Workers as noisy classifiers of hidden traits."),
    ("kos", "kos:Kos", "Karger, Oh and Shah's message passing."),
    ("belief-propagation", "liu:BeliefPropagation", "Liu's messages, accuracy integrated out."),
    ("mean-field", "liu:MeanField", "Liu's variational one-coin model."),
    ("truth-serum", "forecasts:TruthSerum", "The answer whose backers forecast best."),
    ("surprisingly-popular", "forecasts:SurprisinglyPopular", "The answer that beats forecasts."),
    ("raykar", "features.raykar:Raykar", "Dawid-Skene with a classifier as its prior."),
    ("kajino", "features.kajino:Kajino", "A classifier for each worker, tied to a shared one."),
    ("dekel-shamir", "features.dekel_shamir:DekelShamir", "An SVM that resists bad workers."),
    ("label-auto", "label_auto:LabelAuto", "The model of auto, on each option."),
    ("label-model", "labels:LabelModel", "Each option by workers' hit and false-alarm rates."),
    ("label-majority", "labels:LabelMajority", "The options that most workers ticked."),
    ("weighted-mean", "numbers:WeightedMean", "Numbers corrected for bias, weighted by noise."),
    ("mean", "numbers:Mean", "The plain mean of numbers or ratings."),
    ("ordinal", "ordinal:Ordinal", "Ratings, allowing for how each worker uses the scale."),
    ("bradley-terry", "bradley_terry:BradleyTerry", "A strength for each thing compared."),
    ("chinese-restaurant", "short_text:ChineseRestaurant", "Short answers with shared mistakes."),
    ("commonest", "short_text:Commonest", "The text that most workers gave."),
    ("consensus", "consensus:Consensus", "A text built from workers' aligned words."),
]


def _entry(name: str, target: str, summary: str) -> Entry:
    return Entry(name, summary, f"{__name__}.{target}")


@hookimpl
def register_question_kinds() -> list[Entry]:
    return [_entry(name, f"questions.{target}", summary) for name, target, summary in _KINDS]


@hookimpl
def register_aggregators() -> list[Entry]:
    return [
        _entry(name, f"aggregators.{target}", summary) for name, target, summary in _AGGREGATORS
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
