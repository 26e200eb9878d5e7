"""Hand freed memory back to the system.

Before version 2.38, glibc cannot reuse a freed tensor for another of the same size once a small
object lies beside it (its bug 14581). Each fit then strands a few arrays of rows, which on 100,000
rows comes to gigabytes.
"""

import ctypes
import platform

from cachetools.func import ttl_cache

# What is still needed must be fetched again afterwards, so calls closer than this do nothing.
_SECONDS_APART = 3


@ttl_cache(ttl=_SECONDS_APART)
def release_freed_memory() -> None:
    """No value and no setting changes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
