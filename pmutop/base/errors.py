"""The errors that end a run with a message and no traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pmutop.base.text import quoted


class InputError(Exception):
    """Something the user typed or saved is wrong. The message gives the cause and the remedy."""


class RunFailed(Exception):
    """The input was good, but nothing could be measured or written."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known names, or nothing if none is near."""
    name, known = name.lower()[:80], list(known)
    containing = [each for each in known if len(name) > 2 and name in each]
    near = get_close_matches(name, known, cutoff=0.75) or containing[:3]
    near = near or get_close_matches(name, known, n=1, cutoff=0.4)
    return f" Did you mean {' or '.join(map(quoted, near))}?" if near else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(
        f"unknown {kind} {quoted(name)}.{did_you_mean(name, known)}\n"
        f"`pmutop list {kind}s` shows them all."
    )


def unknown_variant(name: str, known: Sequence[str], owner: str) -> InputError:
    listed = f"The variants of {owner} are {', '.join(known)}." if known else f"{owner} has none."
    return InputError(f"unknown variant {quoted(name)}.{did_you_mean(name, known)}\n{listed}")
