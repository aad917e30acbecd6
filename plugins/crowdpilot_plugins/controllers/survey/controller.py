"""The bandit survey of Abraham, Alonso, Kandylas and Slivkins (2013).

Each question is a bandit whose arms are segments of the crowd. It is settled once one segment, or
all of them together, agree clearly enough, and it takes their answer.
"""

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import Controller, Review, Router, Ruling, Setting, Sheet, Verdicts
from crowdpilot_plugins.controllers.goals import target_reached
from crowdpilot_plugins.controllers.selecting import answers_for, lacks_options
from crowdpilot_plugins.controllers.survey.router import SegmentRouter
from crowdpilot_plugins.controllers.survey.segments import NONE, Plan, Survey


class BanditSurvey(Survey, Controller):
    def objection(self, setting: Setting) -> str | None:
        if not setting.hosted:
            return "it needs a hosted market, where workers can be chosen"
        return lacks_options(setting)

    def router(self) -> Router:
        return SegmentRouter(survey=self)

    def decide(self, review: Review) -> Ruling:
        verdicts, answers, confidences = [], dict[int, JsonValue](), dict[int, float]()
        for sheet in review.sheets:
            plan = self.plan(sheet, review)
            verdicts.append(self._judge(sheet, plan))
            rows = np.flatnonzero(plan.settlers != NONE)
            # A late vote can unsettle a question, which then has the model's answer.
            answers |= dict.fromkeys(sheet.questions[sheet.responses > 0].tolist())
            answers |= answers_for(sheet.evidence, rows, plan.labels[rows])
            if (chances := sheet.beliefs.probabilities) is not None:
                own = chances[rows, plan.labels[rows]].tolist()
                confidences.update(zip(sheet.questions[rows].tolist(), own, strict=True))
        progress, target = review.progress, review.goal.accuracy
        # Until votes overlap, the expected accuracy is only an assumption.
        is_measured = not progress.unanswered and progress.responses >= 2 * progress.questions
        return Ruling(
            verdicts=verdicts,
            hold=target_reached(progress.expected_accuracy, target) if is_measured else None,
            closing_note="Every question is settled, or has all the votes it should get.",
            answers=answers,
            confidences=confidences,
        )

    def _judge(self, sheet: Sheet, plan: Plan) -> Verdicts:
        names = [each.name for each in self.segments]
        reasons = [
            *(f"the segment {name!r} is the one to hear next" for name in names),
            *(f"the segment {name!r} agrees clearly enough" for name in names),
            "the segments together agree clearly enough",
            "it has all the votes it may have",
            "the answer is sure enough that another vote is not worth its price",
        ]
        cases = np.select(
            [plan.wanted != NONE, plan.settlers != NONE, plan.is_full],
            [plan.wanted, len(names) + plan.settlers, len(reasons) - 2],
            default=len(reasons) - 1,
        )
        return Verdicts(
            questions=sheet.questions,
            asks=(plan.wanted != NONE).astype(np.int64),
            values=1 / (1 + sheet.responses),
            reasons=[reasons[case] for case in cases.tolist()],
        )
