import pytest

from afterword.api.privacy.v1.preferences_service_pb2 import GetPreferencesRequest, Preferences
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceStub

DEFAULTS = Preferences(time_zone="UTC", private_cloud_sync_enabled=True)


async def get_preferences(cluster, user):
    response = await cluster.create_stub(PreferencesServiceStub).GetPreferences(GetPreferencesRequest(owner=user.owner))
    return response.preferences


@pytest.mark.both_backends
async def test_preferences_come_from_the_user_document_and_malformed_values_read_as_unset(cluster, ana, ben):
    assert await get_preferences(cluster, ana) == DEFAULTS
    valid_fields = {"name": "Ana", "time_zone": "Asia/Kathmandu", "language": "ne", "private_cloud_sync_enabled": False}
    malformed_fields = {"name": 7, "time_zone": "Mars/Olympus", "language": None, "interruptions": {"opted_in": "yes"}}
    await cluster.seed_documents(
        {"users/ana": valid_fields | {"interruptions": {"opted_in": True}}, "users/ben": malformed_fields}
    )

    assert await get_preferences(cluster, ana) == Preferences(**valid_fields, nudges_enabled=True)
    assert await get_preferences(cluster, ben) == DEFAULTS
