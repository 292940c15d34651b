"""Opening groups of events on a target, with perf's fallbacks, and reading them."""

import errno
import fcntl
import os
import resource
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from msgspec import Struct, field
from msgspec.structs import replace

from pmutop.base.text import quoted
from pmutop.chips.describe import Fate
from pmutop.events.pmu import Attr, Request
from pmutop.live import syscall
from pmutop.live.catalogue import Hardware
from pmutop.live.permissions import NO_PMU, lower_paranoid, rate_refusal, reason_for
from pmutop.live.targets import NOTHING, Target
from pmutop.readings.setup import Status

WAKEUP_BYTES = 64 << 10

_KERNEL_ONLY = (3, 4, 11)  # switches and migrations happen in the kernel; user mode would count 0
_SPARE_DESCRIPTORS = 24
_MOST_SAMPLING_PLACES = 4096


class Instance(Struct):
    """One group on one CPU or thread."""

    cpu: int
    descriptors: list[int]
    values: tuple[int, ...]  # time enabled, time running, then the counts

    def read(self) -> None:
        """Keeps the old values if the group is gone: its CPU went offline, or it lost its pin."""
        size = 8 * (3 + len(self.descriptors))
        with suppress(OSError):
            if len(data := os.read(self.descriptors[0], size)) == size:
                self.values = struct.unpack(f"{size // 8}Q", data)[1:]


class Group(Struct):
    requests: list[Request]  # with the attributes that were granted
    instances: list[Instance] = field(default_factory=list)
    # A task's event that is bound to some CPUs is off while the task runs on others. That is not
    # multiplexing, and scaling it would inflate a correct count.
    partial: bool = False

    def close(self) -> None:
        for instance in self.instances:
            for descriptor in instance.descriptors:
                os.close(descriptor)
        self.instances = []


class _Refused(Exception):
    def __init__(self, place: int, number: int) -> None:
        self.place, self.number = place, number


@contextmanager
def spare_descriptors() -> Iterator[None]:
    """Takes all that may be had, and keeps a few back for the rest of the program."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as spare:
        with suppress(OSError):
            for _ in range(_SPARE_DESCRIPTORS):
                spare.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        yield


class Events:
    def __init__(self, hardware: Hardware, target: Target) -> None:
        self._hardware = hardware
        self._target = target
        self.groups: list[Group] = []
        self.failures: dict[int, Fate] = {}  # by row
        self.user_only = False  # the kernel's part was asked for and denied

    def open(self, requests: Sequence[Request]) -> None:
        groups: dict[int, list[Request]] = {}
        for request in requests:
            groups.setdefault(request.group, []).append(request)
        for members in groups.values():
            self._open_group(members)

    def enable(self) -> None:
        for group in self.groups if not self._target.from_exec else ():
            for instance in group.instances:
                fcntl.ioctl(instance.descriptors[0], syscall.IOC_ENABLE)

    def close(self) -> None:
        for group in self.groups:
            group.close()

    def _open_group(self, asked: list[Request]) -> None:
        members = [_at_precise(each, 3) if each.highest_precise else each for each in asked]
        members, denial = [each for each in members if not self._would_count_nothing(each)], 0
        while members:
            try:
                self.groups.append(self._try(members))
                self.user_only |= bool(denial)
                return
            except _Refused as refused:
                request, number = members[refused.place], refused.number
            denied = number in (errno.EACCES, errno.EPERM) and not _is_filtered(number)
            if denied and not denial and "k" in request.attr.rings:
                # EACCES hides what else is wrong with an event, so ask again for user mode alone.
                denial, members = number, self._in_user_mode(members)
            elif (
                request.highest_precise
                and request.attr.precise
                and number not in (errno.EMFILE, errno.EACCES)
            ):
                members[members.index(request)] = _at_precise(request, request.attr.precise - 1)
            elif number == errno.EINVAL and request.weak and request is not members[0]:
                for each in members:
                    self._open_group([replace(each, weak=False)])
                return
            else:
                # A PMU that cannot filter refuses user mode too; the denial was the real cause.
                filters = self._hardware.pmus[request.attr.pmu].pmu.kind in ("core", "software")
                self._fail(
                    members,
                    request,
                    number if filters or number != errno.EINVAL else denial or number,
                )
                return

    def _would_count_nothing(self, request: Request) -> bool:
        """Such as `cs:u`, which opens and reads a false 0."""
        if not (_is_kernel_only(request) and request.attr.exclude_kernel):
            return False
        number = syscall.probe(Attr("software", request.attr.config), syscall.TYPE_SOFTWARE)
        if _is_filtered(number):
            return False
        reason = "it happens in the kernel, so user mode alone would count 0"
        reason += f"; {lower_paranoid(1)}" if number else "; drop the modifier"
        self._fail([request], request, errno.EACCES if number else errno.EINVAL, reason)
        return True

    def _in_user_mode(self, members: list[Request]) -> list[Request]:
        kept = []
        for each in members:
            if _is_kernel_only(each) or each.attr.exclude_user or each.origin == "tracepoint":
                remedy = lower_paranoid(0 if self._target.system_wide else 1)
                reason = f"it happens in the kernel, which you may not count; {remedy}"
                self._fail([each], each, errno.EACCES, reason)
            else:
                kept.append(
                    replace(each, attr=replace(each.attr, exclude_kernel=True, exclude_hv=True))
                )
        return kept

    def _fail(
        self, members: list[Request], culprit: Request, number: int, reason: str = ""
    ) -> None:
        if not self._hardware.pmus[culprit.attr.pmu].exists and number != errno.EPERM:
            number, reason = errno.ENOENT, NO_PMU
        if number == errno.EINVAL:
            reason = reason or rate_refusal(culprit.attr.freq)
        denied = number in (errno.EACCES, errno.EPERM, errno.EMFILE)
        status = Status.DENIED if denied else Status.NOT_SUPPORTED
        own = Fate(
            status,
            errno.errorcode.get(number),
            reason or reason_for(number, self._target.system_wide),
        )
        blame = Fate(Status.NOT_COUNTED, None, f"{quoted(culprit.name)} in its group was refused")
        for each in members:
            shares_it = denied or (reason == NO_PMU and each.attr.pmu == culprit.attr.pmu)
            self.failures[each.row] = own if each is culprit or shares_it else blame

    def _try(self, members: list[Request]) -> Group:
        group, last_excuse = Group(members), errno.ENODEV
        attrs = [self._kernel_attr(each, leads=not place) for place, each in enumerate(members)]
        for pid, cpu in self._places(group):
            instance = Instance(cpu, [], (0,) * (2 + len(members)))
            group.instances.append(instance)
            try:
                for attr in attrs:
                    leader = instance.descriptors[0] if instance.descriptors else -1
                    instance.descriptors.append(syscall.perf_event_open(attr, pid, cpu, leader))
            except OSError as error:
                place, last_excuse = len(instance.descriptors), error.errno or 0
                Group(members, [group.instances.pop()]).close()
                gone = last_excuse in (errno.ESRCH, errno.ENODEV)
                if not gone and not (last_excuse == errno.EACCES and self._target.best_effort):
                    group.close()
                    raise _Refused(place, last_excuse) from None
        if not group.instances:
            raise _Refused(0, last_excuse)
        return group

    def _places(self, group: Group) -> list[tuple[int, int]]:
        target, pmus = self._target, [self._hardware.pmus[each.attr.pmu] for each in group.requests]
        cpus = [
            cpu for cpu in target.cpus if all(pmu.cpus is None or cpu in pmu.cpus for pmu in pmus)
        ]
        if target.system_wide:
            return [(-1, cpu) for cpu in cpus]
        if any(each.attr.sampling for each in group.requests):
            # A ring cannot follow a task's children from CPU to CPU, so there is one on each.
            group.partial = True
            threads = (
                target.threads[: _MOST_SAMPLING_PLACES // len(target.cpus)]
                if target.best_effort
                else target.threads
            )
            return [(thread, cpu) for thread in threads for cpu in cpus]
        group.partial = self._hardware.hybrid and any(pmu.pmu.kind == "core" for pmu in pmus)
        return [(thread, -1) for thread in target.threads]

    def _kernel_attr(self, request: Request, leads: bool) -> syscall.PerfEventAttr:
        made = syscall.kernel_attr(
            request.attr, self._hardware.pmus[request.attr.pmu].type, self._hardware.hybrid
        )
        made.disabled, made.inherit = leads, not self._target.system_wide
        made.enable_on_exec = leads and self._target.from_exec
        if request.origin == "tracepoint":
            made.type = syscall.TYPE_TRACEPOINT
        if request.attr.sampling:
            made.watermark, made.wakeup_watermark = 1, WAKEUP_BYTES
        return made


def _is_filtered(number: int) -> bool:
    """Whether the call itself is blocked, so that no paranoid level would help."""
    blocked = (errno.EPERM, errno.ENOSYS)
    return number in blocked and syscall.probe(NOTHING, syscall.TYPE_SOFTWARE) == number


def _is_kernel_only(request: Request) -> bool:
    return (
        request.origin == "generic"
        and request.attr.pmu == "software"
        and request.attr.config in _KERNEL_ONLY
    )


def _at_precise(request: Request, level: int) -> Request:
    return replace(request, attr=replace(request.attr, precise=level))
