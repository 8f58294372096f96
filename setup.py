"""Builds the extension. Everything else is in pyproject.toml."""

import platform
import sys
from glob import glob

from setuptools import Extension, setup

if sys.platform not in ("linux", "darwin") or platform.python_implementation() != "CPython":
    sys.exit(
        "tpool needs CPython on Linux or macOS, "
        f"and this is {platform.python_implementation()} on {sys.platform}."
    )

# Link-time optimisation lets the core's small functions be inlined into the binding.
OPTIMISE = ["-O3", "-flto"]

setup(
    ext_modules=[
        Extension(
            "tpool._core",
            sources=sorted(glob("csrc/**/*.c", recursive=True)),
            depends=sorted(glob("csrc/**/*.h", recursive=True)),
            include_dirs=["csrc"],
            extra_compile_args=["-std=gnu11", "-pthread", "-fvisibility=hidden", *OPTIMISE],
            extra_link_args=["-pthread", *OPTIMISE],
        )
    ]
)
