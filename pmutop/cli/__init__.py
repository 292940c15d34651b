"""The command line: wires a source to a front end."""

import os

# pmutop uses no BLAS, and starting its threads would double the time that numpy takes to import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    from pmutop.cli.root import run

    run()
