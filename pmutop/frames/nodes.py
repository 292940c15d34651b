"""The nodes of the TopDown tree: what each means, and when it deserves a look."""

from msgspec import Struct


class Node(Struct, frozen=True):
    name: str
    label: str
    parent: str | None
    threshold: float | None
    meaning: str
    look_at: str
    needs_parent: bool = False  # flagged only while its parent is


NODES = {
    node.name: node
    for node in (
        Node(
            "retiring", "Retiring", None, 0.7,
            "Slots whose uop ran to completion: the useful work.",
            "The pipeline is well used. Further gains come from fewer instructions, or wider ones.",
        ),
        Node(
            "light_operations", "light operations", "retiring", 0.6,
            "Retired slots of instructions that take one uop.",
            "Check whether the hot loop is vectorised.",
        ),
        Node(
            "heavy_operations", "heavy operations", "retiring", 0.1,
            "Retired slots of instructions that take several uops or microcode.",
            "Look for string instructions, divisions and assists in the hot symbols.",
        ),
        Node(
            "bad_speculation", "Bad speculation", None, 0.15,
            "Slots spent on a path that was thrown away, or on recovering from it.",
            "Level 2 tells mispredicted branches from machine clears.",
        ),
        Node(
            "branch_mispredicts", "branch mispredicts", "bad_speculation", 0.1,
            "Slots lost because a branch was predicted wrongly.",
            "Sample branch-misses precisely to find the branches.", needs_parent=True,
        ),
        Node(
            "machine_clears", "machine clears", "bad_speculation", 0.1,
            "Slots lost to flushes that no branch caused.",
            "Look for false sharing and for code that modifies itself.", needs_parent=True,
        ),
        Node(
            "frontend_bound", "Frontend bound", None, 0.15,
            "Slots that stayed empty because no decoded uop was ready.",
            "Level 2 tells waiting for code from decoding it too slowly.",
        ),
        Node(
            "fetch_latency", "fetch latency", "frontend_bound", 0.1,
            "Slots of cycles in which the frontend delivered nothing at all.",
            "Count code cache and code TLB misses. A better code layout helps.", needs_parent=True,
        ),
        Node(
            "fetch_bandwidth", "fetch bandwidth", "frontend_bound", 0.2,
            "Slots of cycles in which the frontend delivered less than it could.",
            "Compare uops from the legacy decoders with those from the uop cache.",
        ),
        Node(
            "backend_bound", "Backend bound", None, 0.2,
            "Slots in which a uop was ready but the backend had no room for it.",
            "Level 2 tells waiting for memory from waiting for execution units.",
        ),
        Node(
            "memory_bound", "memory bound", "backend_bound", 0.2,
            "Backend slots lost while waiting for loads or stores.",
            "High DRAM bandwidth means a full bus; low bandwidth with slow samples means latency.",
            needs_parent=True,
        ),
        Node(
            "core_bound", "core bound", "backend_bound", 0.1,
            "Backend slots lost to busy execution units or chains of dependent uops.",
            "Look for divisions and long dependency chains.", needs_parent=True,
        ),
        Node(
            "smt_contention", "SMT contention", None, None,
            "Slots that the core gave to the other hardware thread.",
            "Nothing in this thread's code causes it.",
        ),
    )
}  # fmt: skip
