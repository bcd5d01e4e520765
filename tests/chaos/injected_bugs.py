"""`python -m tests.chaos.injected_bugs BUG serve PART` runs a server with a bug that the checker must detect."""

import sys
from contextlib import suppress

from afterword.cli import main
from afterword.common.errors import UnavailableError


def inject_swallowed_commit():
    """Treat a commit that gets no response as successful. Only a fault exposes this bug."""
    from afterword.common.store.firestore import FirestoreDocumentStore

    commit = FirestoreDocumentStore.commit

    async def commit_ignoring_errors(*arguments):
        with suppress(UnavailableError):
            await commit(*arguments)

    FirestoreDocumentStore.commit = commit_ignoring_errors


def inject_stale_cache():
    """Report no changes to a stale cache."""
    from afterword.common.accounts.head import Head

    async def read_no_changes(*_):
        return set()

    Head.read_changes_since = read_no_changes


BUGS = {"swallowed_commit": inject_swallowed_commit, "stale_cache": inject_stale_cache}

if __name__ == "__main__":
    BUGS[sys.argv[1]]()
    main(sys.argv[2:])
