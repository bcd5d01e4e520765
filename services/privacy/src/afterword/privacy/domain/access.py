"""Authorization for managing an account."""

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.common.errors import PermissionDeniedError


def require_app_surface(owner: Owner) -> Owner:
    """Returns `owner`. Raises PermissionDeniedError for a key or an integration, which must not manage the account."""
    if owner.surface != SURFACE_APP:
        raise PermissionDeniedError("Only the owner's own apps may do this")
    return owner
