"""Cascade's global step: from which items fit which categories, to a tree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field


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

    def paths(self) -> dict[int, list[tuple[str, ...]]]:
        """By item, the most specific categories that it is in."""
        found: dict[int, list[tuple[str, ...]]] = {}
        for path, node in self.root.walk():
            for item in node.loose:
                found.setdefault(item, []).append(path)
        return found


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
