"""Which nodes of a TopDown tree are in sight."""

from collections.abc import Collection, Iterator, Sequence

from pmutop.frames.topdown import TopDown

NodeKey = tuple[str, str]  # a PMU and a node


class Folding:
    """What the user has opened or closed stays so. The rest is open as far as there is room."""

    def __init__(self) -> None:
        self._chosen: dict[NodeKey, bool] = {}

    def set(self, key: NodeKey, is_open: bool) -> None:
        self._chosen[key] = is_open

    def visible(self, trees: Sequence[TopDown], room: int) -> list[NodeKey]:
        def rows(opened: Sequence[Collection[str]]) -> list[NodeKey]:
            pairs = zip(trees, opened, strict=True)
            return [key for tree, own in pairs for key in self._below(tree, "", own)]

        if len(everything := rows([tree.nodes for tree in trees])) <= room:
            return everything
        paths = [tree.flagged_path for tree in trees]
        asked = [_above_asked(tree) for tree in trees]
        if any(asked):  # which the user wants to see, even if it takes scrolling
            both = rows([{*path, *own} for path, own in zip(paths, asked, strict=True)])
            return both if len(both) <= room or not any(paths) else rows(paths)
        return flagged if len(flagged := rows(paths)) <= room else rows([() for _ in trees])

    def _below(self, tree: TopDown, parent: str, opened: Collection[str]) -> Iterator[NodeKey]:
        for name in tree.children(parent):
            yield tree.pmu, name
            if self._chosen.get((tree.pmu, name), name in opened):
                yield from self._below(tree, name, opened)


def _above_asked(tree: TopDown) -> set[str]:
    nodes = (each.metric.node for each in tree.bound.asked if each.metric.node in tree.nodes)
    return {above for node in nodes for above in tree.ancestors(node)}
