from random import Random
from statistics import fmean

import pytest

import crowdpilot
from crowdpilot_plugins.questions.text import Transcript

KIND = Transcript(prompt="Type it.", show=())


def run(votes, **more):
    return crowdpilot.aggregate(tuple(zip(*votes, strict=True)), kind="transcript", **more)


def merged(*texts, **options):
    return run([(0, at, it) for at, it in enumerate(texts)], options=options).answers[0]


def distance(one, other):
    row = list(range(len(other) + 1))
    for word in one:
        last, row = row, [row[0] + 1]
        for at, it in enumerate(other):
            row.append(min(last[at] + (word != it), last[at + 1] + 1, row[at] + 1))
    return row[-1]


def test_word_error_rate_matches_the_textbook_recurrence():
    rng = Random(0)
    for _ in range(50):
        one, other = (rng.choices("abc", k=rng.randint(1, 8)) for _ in range(2))
        error = KIND.error(", ".join(one).upper() + "!", " ".join(other))
        assert error == pytest.approx(distance(one, other) / len(other))


def test_a_text_that_nobody_typed_is_built_and_stays_readable():
    answer = merged(
        'Ann said, "The bat sat on the mat."',
        'Ann said, "The cat sat on um the mat."',
        'Ann said, "The cat sat the mat."',
    )
    assert answer.answer == 'Ann said, "The cat sat on the mat."'


def test_text_without_spaces_is_merged_by_character():
    assert merged("今天天汽很好。", "今天天气很号。", "金天天气很好。").answer == "今天天气很好。"


def test_different_sentences_are_not_spliced():
    texts = ["Mind the cars.", "Watch out for cars.", "Watch for traffic.", "Look out, a car!"]
    assert merged(*texts).answer == "Watch out for cars."


def test_texts_of_punctuation_alone_are_responses_too():
    assert merged("...", "?", "...", "hm").answer == "..."


def test_it_beats_the_best_worker_on_planted_transcripts():
    rng, vocabulary, votes, truth = Random(0), [f"w{n}" for n in range(200)], [], []
    for item in range(150):
        truth.append(" ".join(words := rng.choices(vocabulary, k=12)))
        for worker in rng.sample(range(10), 5):
            slips = ([], [rng.choice(vocabulary)], rng.choices(vocabulary, k=2))
            heard = [
                rng.choice(slips) if rng.random() < 0.05 + 0.03 * worker else [it] for it in words
            ]
            votes.append((item, worker, " ".join(it for each in heard for it in each)))
    results = run(votes)
    assert fmean(KIND.error(it.answer, truth[it.item]) for it in results.answers) < 0.025
    skills = [it.skill for it in sorted(results.workers)]
    assert skills[0] > skills[4] > skills[9]


def test_confidence_rises_as_workers_agree():
    rising = [merged(*["the cat sat on the mat"] * n).confidence for n in (1, 2, 3, 5)]
    assert rising == sorted(set(rising))


def test_thousands_of_different_texts_for_one_question_are_merged():
    texts = [" ".join(f"x{n}" if at == n % 9 else f"w{at}" for at in range(9)) for n in range(3000)]
    assert merged(*texts).answer == " ".join(f"w{at}" for at in range(9))
