from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote as Auto  # noqa: F401
