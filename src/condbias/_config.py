"""What this installation is running on."""

import platform

import numpy as np

from condbias import _kernels

__version__ = "0.1.0"


def show_config() -> None:
    """Print the version and the instruction set in use, for a bug report or a methods section."""
    names = {"avx2": "AVX2 and FMA", "baseline": "any processor of this kind"}
    print(f"condbias {__version__}")
    print(f"kernels: {_kernels.BUILD} ({names[_kernels.BUILD]}); available: {', '.join(_kernels.AVAILABLE)}")
    system = f"{platform.system()} {platform.machine()}"
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {system}")
