"""Checks that a Linux wheel holds what users need and nothing else."""

import io
import sys
from pathlib import PurePosixPath
from zipfile import ZipFile

from elftools.elf.elffile import ELFFile

DECLARATIONS = {"condbias/__init__.pxd", "condbias/cython_api.pxd", "condbias/py.typed"}
BUILD_SUFFIXES = {".build", ".c", ".pxd", ".pxi", ".pyc", ".pyx"}


def faults(path):
    if "-cp311-abi3-" not in path:
        yield "it is not an abi3 wheel for Python 3.11"
    with ZipFile(path) as wheel:
        names = wheel.namelist()
        for name in DECLARATIONS.difference(names):
            yield f"{name} is missing"
        if len(set(names)) < len(names):
            yield "a file is in it twice"
        for name in sorted(set(names) - DECLARATIONS):
            suffix = PurePosixPath(name).suffix
            if suffix in BUILD_SUFFIXES:
                yield f"{name} is only needed for the build"
            if suffix == ".so" and ELFFile(io.BytesIO(wheel.read(name))).get_section_by_name(".symtab"):
                yield f"{name} is not stripped"


if __name__ == "__main__":
    sys.exit("\n".join(faults(sys.argv[1])) or None)
