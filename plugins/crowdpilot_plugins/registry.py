"""The built-in plugins by name. They load as a stranger's would, each when it is chosen."""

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
    ("ballot", "sides:Ballot", "Pick the best of several things that a workflow sets out."),
    ("order", "sides:Order", "Put in order several things that a workflow sets out."),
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

_CONTROLLERS = [
    ("adaptive", "adaptive.controller:Adaptive", "Buys what avoids the most errors for its price."),
    ("fixed", "fixed:Fixed", "The same number of votes for every question."),
    ("j-of-k", "j_of_k:JOfK", "Stops when j of at most k votes agree."),
    ("threshold", "threshold:Threshold", "Asks until each answer is confident enough."),
    ("ballot-pomdp", "ballot.controller:BallotPomdp", "Dai's planner, for unknown difficulty."),
    (
        "crowdscreen",
        "crowdscreen.controller:CrowdScreen",
        "The cheapest rule that meets an error rate.",
    ),
    ("bits", "bits:Bits", "Buys the most information for its price."),
    (
        "crowdsynth",
        "crowdsynth.controller:CrowdSynth",
        "Kamar's sampled plans, with a machine prior.",
    ),
    (
        "lifelong",
        "crowdsynth.lifelong:Lifelong",
        "CrowdSynth that learns its models from a cold start.",
    ),
    ("agenthunt", "agenthunt.controller:AgentHunt", "Switches between ways to ask one question."),
    ("lazysusan", "lazysusan:LazySusan", "Plans ahead over free answers."),
    ("bandit-survey", "survey.controller:BanditSurvey", "Finds the crowd segment that knows."),
    (
        "round-robin",
        "selectors.round_robin:RoundRobin",
        "One more vote for every question in turn.",
    ),
    ("sheng", "selectors.sheng:Sheng", "Relabels by label and model uncertainty."),
    ("opt-kg", "selectors.opt_kg:OptimisticKg", "The optimistic knowledge gradient."),
    ("relabel", "selectors.relabel:Relabel", "Relabels or labels anew, to train a classifier."),
]
_WORKFLOWS = [
    ("turkit", "improve.turkit:TurKit", "Improves a text, with up to three ballots a round."),
    ("turkontrol", "improve.turkontrol:TurKontrol", "Plans when to improve, vote or submit."),
    ("deluge", "taxonomy.deluge:Deluge", "Asks about the labels that would tell most."),
    ("cascade", "taxonomy.cascade:Cascade", "Builds a taxonomy from workers' suggestions."),
    ("hybrid-sort", "ranking.hybrid:HybridSort", "Sorts by ratings, then reorders small windows."),
    ("tournament", "ranking.tournament:Tournament", "Finds the best item by Venetis's heats."),
    ("next-vote", "ranking.next_vote:NextVote", "Finds the best item by Guo's pair votes."),
    ("selection", "ranking.selection:Selection", "Sun's tournaments among free answers."),
]
_ROUTERS = [
    ("discerning", "discerning:Discerning", "Saves the doubtful questions for able workers."),
    ("most-valuable", "most_valuable:MostValuable", "The most valuable asks, to whoever comes."),
    ("regular", "regular:Regular", "Karger, Oh and Shah's random regular assignment."),
    ("iethresh", "iethresh:IeThresh", "Work for those who may be among the best."),
    ("dual", "dual:Dual", "Ho and Vaughan's prices on types of task."),
    ("epsilon-first", "epsilon_first:EpsilonFirst", "Tries everyone, then hires the best value."),
    ("parallel", "parallel:Parallel", "Bragg's match of skill to difficulty."),
]
_POLICIES = [
    ("waves", "waves:Waves", "Releases work in waves, so later asks gain from earlier answers."),
    ("thompson", "crowdcontrol:Thompson", "Tries terms as often as they may be the best."),
    ("gp-ucb", "crowdcontrol:GpUcb", "Learns across like terms, by a Gaussian process."),
    ("epsilon-greedy", "celis:EpsilonGreedy", "The terms that did best lately, and at times any."),
    ("epsilon-smart", "celis:EpsilonSmart", "Explores only terms that may have caught up."),
    ("exp3", "celis:Exp3", "Exponential weights on the terms, with restarts."),
    ("erlang", "erlang:Erlang", "Sizes a retainer pool for a miss rate or the least cost."),
]


def _entry(name: str, target: str, summary: str) -> Entry:
    return Entry(name, summary, f"{__package__}.{target}")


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
        _entry(name, f"{package}.{target}", summary)
        for package, listed in (("controllers", _CONTROLLERS), ("workflows", _WORKFLOWS))
        for name, target, summary in listed
    ]


@hookimpl
def register_routers() -> list[Entry]:
    return [_entry(name, f"routers.{target}", summary) for name, target, summary in _ROUTERS]


@hookimpl
def register_policies() -> list[Entry]:
    return [_entry(name, f"policies.{target}", summary) for name, target, summary in _POLICIES]
