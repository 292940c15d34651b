"""Settings that libraries take from the environment, kept from the programs that pmutop runs."""

import os

USERS_OWN = dict(os.environ)

_DEFAULTS = {
    "OPENBLAS_NUM_THREADS": "1",  # starting its threads would double numpy's time to import
    "NUMPY_MADVISE_HUGEPAGE": "0",  # the simulator's tables are filled only in part
    "TEXTUAL_FPS": "240",  # Textual waits a frame of its own before it repaints,
    "ESCDELAY": "40",  # and this many ms before it believes an Esc
}


def prepare_libraries() -> None:
    os.environ.update(_DEFAULTS | USERS_OWN)
