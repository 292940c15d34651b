"""From an event list to the attributes that perf would open."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from pmutop.base.errors import did_you_mean
from pmutop.base.text import clean, quoted
from pmutop.events.formats import WHOLE_WORDS, Field
from pmutop.events.generic import HARDWARE_NAMES, RAW, SOFTWARE, SYNONYMS, TRACEPOINT
from pmutop.events.pmu import Attr, NamedEvent, Pmu, Request
from pmutop.events.syntax import EventError, EventSpec, Term, parse_events

_NUMBER = re.compile(r"0x[0-9a-f]{1,32}|[0-9]{1,32}")
_OTHER_TERMS = ("name", "period", "freq", "call-graph", "metric-id", "percore")
_MORE_NAMES = (
    "`pmutop list events --chip CHIP WORD` searches the names. For more, give --catalog Intel's\n"
    "tables (github.com/intel/perfmon) or Linux's tools/perf/pmu-events folder."
)


def resolve_events(text: str, pmus: Sequence[Pmu]) -> list[Request]:
    """One request for each event and each PMU that it opens on, in the order given."""
    resolver = _Resolver(text, pmus)
    requests: list[Request] = []
    rows: dict[tuple[int, str], int] = {}
    groups: dict[tuple[int, str], int] = {}
    for place, members in enumerate(parse_events(text)):
        targets = [resolver.targets(spec) for spec in members]
        # Members that open on several PMUs make one group on each, if that is plainly meant.
        alike = len({names for each in targets if (names := _hardware_names(each))}) == 1
        hybrid = all(pmu.kind in ("core", "software") for each in targets for pmu in each)
        split = (alike or hybrid) and any(len(each) > 1 for each in targets)
        for spec, each in zip(members, targets, strict=True):
            for pmu in each:
                core = pmu.name if pmu.kind == "core" else ""
                attr, named = resolver.attr(spec, pmu)
                requests.append(
                    Request(
                        name=_row_name(spec),
                        attr=attr,
                        column=spec.column,
                        origin=named.origin
                        if named
                        else "raw"
                        if attr.config is not None
                        else "generic",
                        description=named.description if named else "",
                        row=rows.setdefault((spec.column, core), len(rows)),
                        group=groups.setdefault((place, pmu.name if split else ""), len(groups)),
                        weak="W" in spec.modifiers,
                        highest_precise="P" in spec.modifiers,
                    )
                )
    return requests


def _hardware_names(pmus: Iterable[Pmu]) -> tuple[str, ...]:
    return tuple(pmu.name for pmu in pmus if pmu.kind != "software")


def _row_name(spec: EventSpec) -> str:
    names = [clean(term.value or "") for term in spec.terms or () if term.name == "name"]
    return names[-1] if names and names[-1] else spec.spelling


def _canonical(name: str) -> str:
    return SYNONYMS.get(name.lower(), name.lower())


def _knows(pmu: Pmu, name: str) -> bool:
    return name in pmu.events or (
        pmu.kind == "core" and (name in HARDWARE_NAMES or bool(RAW.fullmatch(name)))
    )


def _last_resort(pmu: Pmu, name: str) -> NamedEvent | None:
    return pmu.last_resort.find(name) if pmu.last_resort and name not in pmu.formats else None


class _Resolver:
    def __init__(self, text: str, pmus: Sequence[Pmu]) -> None:
        self.text = text
        self.pmus = pmus

    def targets(self, spec: EventSpec) -> list[Pmu]:
        name, _, tracepoint = _canonical(spec.head).partition(":")
        found = self._named_pmus(spec) or [pmu for pmu in self.pmus if _knows(pmu, name)]
        if tracepoint and (found or "." in name):
            problem = f"{quoted(tracepoint)} is not a list of modifiers"
            raise EventError(problem, self.text, spec.column + len(name) + 1)
        if tracepoint:
            return [SOFTWARE]
        if found := found or [pmu for pmu in self.pmus if _last_resort(pmu, name)]:
            return found
        names = [*dict.fromkeys(name for pmu in self.pmus for name in pmu.events)]
        names += [e.name for pmu in self.pmus if pmu.last_resort for e in pmu.last_resort.events()]
        kind = "event"
        if spec.terms is not None:
            kind, names = "PMU or event", [pmu.name for pmu in self.pmus] + names
        problem = (
            f"unknown {kind} {quoted(spec.head)}.{did_you_mean(spec.head, dict.fromkeys(names))}"
        )
        raise EventError(problem, self.text, spec.column, _MORE_NAMES)

    def attr(self, spec: EventSpec, pmu: Pmu) -> tuple[Attr, NamedEvent | None]:
        """Also the named event that it was made from, if any."""
        if ":" in spec.head:
            return _with_modifiers(Attr(pmu.name, 0), spec.modifiers), TRACEPOINT
        terms = list(spec.terms or ())
        if not self._named_pmus(spec):
            terms.insert(0, Term(spec.head, None, spec.column))
        events = [term for term in terms if self._is_event(term, pmu)]
        if len(events) > 1:
            raise EventError("two event names in one event", self.text, events[1].column)
        attr, named = (
            self._named(_canonical(events[0].name), pmu) if events else (Attr(pmu.name, 0), None)
        )
        attr = self._with_terms(attr, [term for term in terms if term not in events], pmu)
        return _with_modifiers(attr, spec.modifiers), named

    def _named_pmus(self, spec: EventSpec) -> list[Pmu]:
        if spec.terms is None:
            return []
        return [pmu for pmu in self.pmus if spec.head.lower() in pmu.spellings]

    @staticmethod
    def _is_event(term: Term, pmu: Pmu) -> bool:
        name = _canonical(term.name)
        return term.value is None and (_knows(pmu, name) or bool(_last_resort(pmu, name)))

    @staticmethod
    def _named(name: str, pmu: Pmu) -> tuple[Attr, NamedEvent | None]:
        event = pmu.events.get(name) if _knows(pmu, name) else _last_resort(pmu, name)
        generic = name if pmu.kind == "core" and name in HARDWARE_NAMES else ""
        if event:
            return Attr(pmu.name, event.config, event.config1, generic=generic), event
        raw = RAW.fullmatch(name)
        return Attr(pmu.name, int(raw[1], 16) if raw else None, generic=generic), None

    def _with_terms(self, attr: Attr, terms: list[Term], pmu: Pmu) -> Attr:
        words = {"config": attr.config or 0, "config1": attr.config1, "config2": attr.config2}
        fields = list(self._fields(terms, pmu))
        # A term replaces what an alias put in its field, but repeated terms are ORed.
        for field, _ in fields:
            words[field.word] &= ~field.mask
        for field, value in fields:
            words[field.word] |= field.pack(value)
        for term in terms:
            if term.name == "period":
                attr = replace(attr, period=self._number(term, 2**64 - 1), freq=0)
            elif term.name == "freq":
                attr = replace(attr, freq=self._number(term, 2**64 - 1), period=0)
            elif term.name == "call-graph":
                attr = replace(attr, call_graph=term.value != "no")
        if fields:
            attr = replace(attr, generic="")
        config = None if attr.config is None else words["config"]
        return replace(attr, config=config, config1=words["config1"], config2=words["config2"])

    def _fields(self, terms: list[Term], pmu: Pmu) -> Iterator[tuple[Field, int]]:
        known = {**pmu.formats, **WHOLE_WORDS}
        for term in terms:
            if field := known.get(term.name):
                yield field, self._number(term, field.maximum)
            elif term.name not in _OTHER_TERMS:
                near = did_you_mean(term.name, [*known, *_OTHER_TERMS, *pmu.events])
                raise EventError(
                    f"unknown term {quoted(term.name)} for {pmu.name}.{near}",
                    self.text,
                    term.column,
                    f"Its terms are {', '.join([*known, *_OTHER_TERMS])}.",
                )

    def _number(self, term: Term, maximum: int) -> int:
        digits = "1" if term.value is None else term.value.lower()
        if not _NUMBER.fullmatch(digits):
            problem = f"{term.name} takes a decimal or 0x number, not {quoted(digits)}"
            raise EventError(problem, self.text, term.column)
        value = int(digits, 16 if digits.startswith("0x") else 10)
        if value > maximum:
            problem = f"the value of {term.name} is too large: its maximum is {maximum}"
            raise EventError(problem, self.text, term.column)
        return value


def _with_modifiers(attr: Attr, modifiers: str) -> Attr:
    # Naming one privilege level, or one side of virtualisation, excludes the unnamed ones.
    rings, sides = set(modifiers) & set("ukh"), set(modifiers) & set("GH")
    return replace(
        attr,
        exclude_user=bool(rings) and "u" not in rings,
        exclude_kernel=bool(rings) and "k" not in rings,
        exclude_hv=bool(rings) and "h" not in rings,
        exclude_idle="I" in modifiers,
        exclude_guest=sides == {"H"},
        exclude_host=sides == {"G"},
        precise=modifiers.count("p"),
        sample_read="S" in modifiers,
        pinned="D" in modifiers,
        exclusive="e" in modifiers,
    )
