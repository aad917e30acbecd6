"""A controller of your own, run on a simulated crowd. In an empty folder: python THIS_FILE"""

from pathlib import Path

from crowdpilot import Workspace, sdk

CAMPAIGN = """
name = "lead"
items = "items.csv"
question = { prompt = "Is this number even?", show = ["number"], options = ["yes", "no"] }
market = { adapter = "mock", reward = "0.05" }
limits = { budget = "5.00", responses_per_item = 9 }
controller = { name = "lead", margin = 2 }
"""


class Lead(sdk.SimpleController):
    """Stop when one answer is ahead by a margin."""

    margin: int = 2

    def judge(self, question: sdk.Question, review: sdk.Review) -> sdk.Ask | sdk.Rest:
        backing = sum(vote.label == question.answer for vote in question.votes)
        lead = 2 * backing - len(question.votes)
        if lead >= self.margin:
            return sdk.Rest(f"it leads by {lead}")
        return sdk.Ask(f"it leads by only {lead}", value=1 - question.confidence)


class MyPlugins:
    @sdk.hookimpl
    def register_controllers(self) -> list[sdk.Entry]:
        return [sdk.Entry("lead", "Stops at a lead of some votes.", Lead)]


if __name__ == "__main__":
    Path("items.csv").write_text("number\n" + "\n".join(map(str, range(100))))
    Path("campaign.toml").write_text(CAMPAIGN)
    with Workspace(plugins=[MyPlugins()]) as workspace:
        summary = workspace.load("campaign.toml").run(out="out")
    print(f"{summary.status.responses} responses, {summary.true_accuracy:.0%} right")
