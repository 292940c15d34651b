"""The command line: wires a source to a front end."""

import gc
import os

# pmutop uses no BLAS, and starting its threads would double the time that numpy takes to import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Textual waits a frame of its own before it repaints, and ESCDELAY ms before it believes an Esc.
os.environ.setdefault("TEXTUAL_FPS", "240")
os.environ.setdefault("ESCDELAY", "40")


def main() -> None:
    # Imports make no garbage, and looking for it would take a tenth of the time to start.
    gc.set_threshold(300_000)
    from pmutop.cli.root import run

    run()
