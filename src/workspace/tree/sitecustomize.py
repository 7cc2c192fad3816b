"""Makes Python import from a private tree whatever an editable install would import from the project.

nexus puts this file on PYTHONPATH, so every Python runs it at its start, just after the .pth files.
"""

import os
import sys

PROJECT, TREE = __PATHS__


def in_tree(path):
    real = os.path.realpath(path)
    if real == PROJECT or real.startswith(PROJECT + os.sep):
        return TREE + real[len(PROJECT) :]
    return path


sys.path[:] = [in_tree(path) for path in sys.path if path != os.path.dirname(__file__)]

# Where a folder on the path would show too much, setuptools installs a module that lists the packages instead.
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        packages = getattr(module, "MAPPING", {})
        for package in packages:
            packages[package] = in_tree(packages[package])
        for folders in getattr(module, "NAMESPACES", {}).values():
            folders[:] = [in_tree(folder) for folder in folders]

# This file has hidden any other of its name, which must still run.
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
