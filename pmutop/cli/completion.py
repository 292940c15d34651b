"""What a shell offers for the values of options."""

from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def one_of(names: Callable[[], Iterable[str]]) -> Completer:
    """Or, where no name fits what has been typed, a file."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
        fitting = [CompletionItem(name) for name in names() if name.startswith(typed)]
        return fitting or [CompletionItem(typed, type="file")]

    return complete
