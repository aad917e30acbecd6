"""The `[site]` table: what the work site shows beside the questions."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from crowdpilot import sdk

#: The forms that the site can draw.
WIDGETS = ("choice", "checkboxes", "number", "line", "paragraph", "forecast", "ballot", "order")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Words(_Table):
    """Every phrase of the work site."""

    welcome: str = "Welcome"
    start: str = "Start"
    carry_on: str = "Carry on"
    instructions: str = "Instructions"
    agree: str = "I have read this, and I agree to take part."
    welcome_back: str = "Welcome back."
    count: str = "Questions done: {count}"
    count_of_limit: str = "Questions done: {count} of {limit}"
    project_progress: str = "The project is {percent}% complete."

    position: str = "Question {number} of {total}"
    page_progress: str = "{count} of {total} answered"
    your_answer: str = "Your answer:"
    tick_all: str = "Tick all that apply."
    number: str = "Give a number."
    at_least: str = "At least {low}."
    at_most: str = "At most {high}."
    characters: str = "Up to {high} characters."
    percentages: str = "The percentages must add up to 100."
    total: str = "Total: {percent}%"
    side: str = "Option {number}"
    place: str = "Place {number}"
    order: str = "Choose them one by one, from first place to last. Choose one again to undo it."
    unplaced: str = "Please give each of them a place."
    no_change: str = "It needs no change"
    unchanged: str = "Please edit the text, or say that it needs no change."
    unanswered: str = "Please answer this question."
    skip: str = "Skip"
    remark: str = "Flag or comment"
    flag: str = "Something is wrong with this question"
    comment: str = "Comment"
    submit: str = "Submit"
    stop: str = "Save and stop"
    keys: str = "Keys: 1-9 answer, S skip, F flag, P play, J next, K back, Enter submit"
    typing_keys: str = "In a field: Enter (or Ctrl+Enter) next, Esc leave"
    image: str = "The image in question"
    media_failed: str = "This could not be loaded. Please flag it."

    quiz: str = "First, a short quiz."
    quiz_again: str = "Some answers were wrong. Please read the instructions and try again."
    quiz_failed: str = "Too many quiz answers were wrong, so this project has no work for you."

    thanks: str = "Thank you"
    sorry: str = "Sorry"
    saved: str = "Your answers are saved."
    stopped: str = "You can come back whenever you like."
    nothing_left: str = "There is nothing left for you right now. More may come soon."
    wait: str = "Others have all the open questions just now. Please wait a moment."
    next_step: str = "The next questions depend on the answers so far. Please wait a moment."
    limit_reached: str = "You have reached the limit for one person."
    paused: str = "This project is paused. Please come back later."
    ended: str = "This project has finished."
    excluded: str = "This project has no more work for you."
    place_used: str = "This task is no longer open."
    check_again: str = "Check again"
    own_link: str = "To carry on from another device, keep this link to yourself:"
    code: str = "Your completion code"
    go_back: str = "Finish"
    give_back: str = "Please return this task where you accepted it."

    earned: str = "You have earned {amount}."
    earned_hourly: str = "You have earned {amount}, which comes to {hourly} an hour."

    waiting: str = "Please keep this page open. It will alert you when there is work."
    wage: str = "You are paid {wage} an hour while you wait, for up to {minutes} minutes."
    alerted: str = "There is work for you!"
    ready: str = "Stay here. A question is about to come."
    leave: str = "Stop waiting"
    offline: str = "The connection is lost. Trying again."
    released: str = "Your wait is over."
    missed_alert: str = "An alert went unanswered, so your wait is over."
    needs_scripts: str = "Alerts need JavaScript. Please turn it on."

    preview: str = "This is a preview. Nothing is recorded."
    needs_invitation: str = "This project is by invitation. Please use your personal link."
    bad_link: str = "This link is incomplete. Please open it again from where you got it."
    market_away: str = "Your link cannot be checked just now. Please reload this page in a moment."
    too_fast: str = "Too many requests. Please wait a minute, then reload this page."


class Quiz(_Table):
    #: A table with the shown columns, and the right answers under each question's name.
    file: sdk.CampaignPath
    pass_mark: Annotated[float, Field(gt=0, le=1)] = 0.8
    attempts: Annotated[int, Field(ge=1, le=100)] = 2


class SiteSpec(_Table):
    title: str | None = None
    consent: str = ""
    language: Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$")] = "en"
    right_to_left: bool = False
    template: sdk.CampaignPath | None = None
    media_folder: sdk.CampaignPath | None = None
    quiz: Quiz | None = None
    words: Words = Words()
