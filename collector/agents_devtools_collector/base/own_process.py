"""Settings for a whole process of ours. The pytest fixture runs in the user's, and has none."""

import atexit
import gc
import os


def tune(*, starts_users_command: bool = False) -> None:
    """Call it before the slow imports."""
    # At the default of 700, the garbage collector would scan imports and batches over and over.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or a last collection takes up to a fifth of a second
    if not starts_users_command:
        # DuckDB imports NumPy, which would start a spinning thread on each core.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
