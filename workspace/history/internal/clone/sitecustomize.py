# Kamaji puts this file on PYTHONPATH in a private copy of a project. An environment
# outside the project may have the original installed as editable; this turns it to the copy.
import os
import sys


def _use_copy(original: str, copy: str) -> None:
    def moved(path: str) -> str:
        real = os.path.realpath(path) if isinstance(path, str) and os.path.isabs(path) else ""
        inside = (real + os.sep).startswith(original + os.sep)
        return copy + real[len(original):] if inside and not real.startswith(copy) else path

    here = os.path.dirname(__file__)
    sys.path[:] = [moved(path) for path in sys.path if path != here]
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__"):  # as setuptools writes it
            for package, path in getattr(finder, "MAPPING", {}).items():
                finder.MAPPING[package] = moved(path)
            for paths in getattr(finder, "NAMESPACES", {}).values():
                paths[:] = [moved(path) for path in paths]

    # This module hides the installation's own.
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        pass
    finally:
        sys.modules.setdefault(__name__, this)


