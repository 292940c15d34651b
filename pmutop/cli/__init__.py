"""The command line: wires a source to a front end."""

import gc

from pmutop.base.environment import prepare_libraries


def main() -> None:
    prepare_libraries()
    # Imports make no garbage, and looking for it would take a tenth of the time to start.
    gc.set_threshold(500_000)
    from pmutop.cli.root import run

    run()
