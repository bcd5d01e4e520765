import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner, Surface
from afterword.common.errors import PermissionDeniedError
from afterword.privacy.domain.access import require_app_surface


def test_the_app_surface_may_manage_the_account():
    owner = Owner(uid="ana", surface=SURFACE_APP)

    assert require_app_surface(owner) is owner


@pytest.mark.parametrize("surface", sorted(set(Surface.values()) - {SURFACE_APP}))
def test_every_other_surface_is_denied(surface):
    with pytest.raises(PermissionDeniedError):
        require_app_surface(Owner(uid="ana", surface=surface))
