"""Cascade's steps that need no crowd: folding names, and inferring the tree."""

import pytest

from crowdpilot_plugins.workflows.taxonomy import tree
from crowdpilot_plugins.workflows.taxonomy.names import fold, spellings


def inferred(count, **members):
    return tree.infer(set(range(count)), {name: set(it) for name, it in members.items()}, 0.75, 2)


def paths(found):
    return [" ".join(path) for path, _ in found.root.walk()]


@pytest.mark.parametrize(
    "names",
    [
        ("dog", "Dogs", "the dogs."),
        ("berry", "berries"),
        ("movie", "Movies"),
        ("glass", "glasses"),
        ("bus", "buses"),
        ("menu", "menus"),
        ("tomato", "tomatoes"),
        ("shoe", "shoes"),
        ("café", "Cafes"),
        ("T-shirts", "t shirt", "tshirt"),
        ("Arts & crafts", "art and craft"),
    ],
)
def test_spellings_of_one_category_fold_together(names):
    assert len(set(map(fold, names))) == 1


def test_different_categories_stay_apart():
    names = ["Vitamin A", "Vitamin B", "C", "C#", "C++", "car", "care", "?", "!", "かき", "かぎ"]
    assert len(set(map(fold, names))) == len(names)


def test_the_commonest_spelling_is_kept():
    assert list(spellings(["dog", "Dogs.", "Dogs"]).values()) == ["Dogs"]


def test_a_category_nests_in_the_smallest_that_holds_it():
    found = inferred(20, pug=range(2), animal=range(12), dog=range(5), plant=range(12, 18))
    assert paths(found) == ["animal", "animal dog", "animal dog pug", "plant"]
    assert found.root.loose == {18, 19}
    assert found.paths()[0] == [("animal", "dog", "pug")]


def test_doubles_merge_and_lone_categories_go():
    found = inferred(10, cars=range(9), autos=range(1, 9), odd=[3])
    assert (paths(found), found.merged) == (["cars"], {"autos": "cars"})


def test_three_quarters_is_not_enough_to_merge_or_to_nest():
    assert paths(inferred(9, a=range(4), b=range(3))) == ["a", "a b"]
    found = inferred(9, a=range(5), b=range(2, 6))
    assert paths(found) == ["a", "b"]
    assert found.paths()[3] == [("a",), ("b",)]


def test_a_parent_takes_in_the_items_of_its_children():
    found = inferred(12, animal=range(1, 12), dog=range(5))
    assert (found.root.loose, found.paths()[0]) == (set(), [("animal", "dog")])


def test_what_is_left_is_ranked_by_need():
    found = inferred(10, animal=range(5), dog=range(2), plant=range(5, 9))
    assert found.left(2, 3) == {9: 0, 2: 1, 3: 1, 4: 1, 5: 2, 6: 2, 7: 2, 8: 2}
    assert found.left(4, 4) == {9: 0}
