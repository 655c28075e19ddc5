"""A stand-in for AMD's rocm_sdk."""

from ._dist_info import FACTS

__version__ = FACTS["version"]
