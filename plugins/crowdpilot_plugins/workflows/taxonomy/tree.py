"""Cascade's global step: from which items fit which categories, to a tree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from crowdpilot.sdk import Branch

OTHER = "(other)"


def as_path(names: Sequence[str]) -> str:
    return " > ".join(names)


@dataclass
class Node:
    name: str
    #: The items that fit it or any category under it.
    members: set[int]
    children: list["Node"] = field(default_factory=list)

    @property
    def loose(self) -> set[int]:
        """The members that none of its children has."""
        return self.members.difference(*(it.members for it in self.children))

    def walk(self, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Node"]]:
        """Every node under it with its path, parents first."""
        for child in self.children:
            path = (*above, child.name)
            yield path, child
            yield from child.walk(path)


@dataclass(frozen=True)
class Taxonomy:
    root: Node
    #: By a category that was dropped as a duplicate, the one that stands for it.
    merged: Mapping[str, str]

    @property
    def nodes(self) -> list[Node]:
        return [node for _, node in self.root.walk()]

    def left(self, least_items: int, leaf_size: int) -> dict[int, int]:
        """The items that a new category could help, by need, from 0 for those that have none.

        Next are those beside a category's branches, and last, those in a crowded leaf.
        """
        beside = [it.loose for it in self.nodes if it.children and len(it.loose) >= least_items]
        crowded = [
            it.members for it in self.nodes if not it.children and len(it.members) > leaf_size
        ]
        needs = (2, crowded), (1, beside), (0, [self.root.loose])
        return {item: need for need, groups in needs for group in groups for item in group}

    def paths(self) -> dict[int, list[tuple[str, ...]]]:
        """By item, the most specific categories that it is in."""
        found: dict[int, list[tuple[str, ...]]] = {}
        for path, node in self.root.walk():
            for item in node.loose:
                found.setdefault(item, []).append(path)
        return found

    def as_branch(self, keys: Mapping[int, str]) -> Branch:
        """`keys` are the items' ids."""

        def branch(node: Node) -> Branch:
            own = [keys[it] for it in sorted(node.loose)]
            return Branch(node.name, own, [branch(it) for it in node.children])

        top = branch(self.root)
        other = [Branch(OTHER, top.items)] if top.items else []
        return Branch("all", branches=[*top.branches, *other])


def infer(
    items: set[int], members: Mapping[str, set[int]], overlap: float, least_items: int
) -> Taxonomy:
    """Largest first, a category is merged into its double, or nested in the smallest that holds it.

    To hold a category is to have over `overlap` of its items. Doubles hold each other.
    """
    root, nodes, merged = Node("", set(items)), dict[str, Node](), {}
    for name in sorted(members, key=lambda it: -len(members[it])):
        own = members[name]
        if len(own) < least_items:
            break
        shared = {other: len(own & members[other]) for other in nodes}
        holders = [other for other in nodes if shared[other] > overlap * len(own)]
        if doubles := [it for it in holders if shared[it] > overlap * len(members[it])]:
            merged[name] = doubles[0]
            continue
        nodes[name] = Node(name, set(own))
        (nodes[holders[-1]] if holders else root).children.append(nodes[name])
    for node in reversed(nodes.values()):
        node.members.update(*(it.members for it in node.children))
    return Taxonomy(root, merged)
