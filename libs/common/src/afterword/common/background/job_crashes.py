"""Attributes a process's death to the job that caused it.

A lease that lapses without being released counts as a crash for every job that was running. A job with
SUSPECT_CRASHES consecutive crashes is a suspect, and a process runs one suspect at a time. From then on, a job that
kills its process adds to no other suspect's count, so it reaches MAX_CRASHES alone. Any attempt that the process
survives resets the count.
"""

import asyncio

from afterword.common.locks import KeyedLock
from afterword.common.store import Document

SUSPECT_CRASHES = 2
MAX_CRASHES = 6

_suspect_lock = KeyedLock[asyncio.AbstractEventLoop]()


def count_crashes(job: Document) -> int:
    """The consecutive crashes of a job that has no valid lease, including the one that left its `holder` behind."""
    return int(job.get("crashes", 0)) + ("holder" in job)


def get_suspect_lock() -> asyncio.Semaphore:
    """One lock for all the services in the process, since they crash together."""
    return _suspect_lock.acquire(asyncio.get_running_loop())
