"""The profile that an MCP key reads: contact fields, and the text that Omi generated about the user."""

from contextlib import suppress

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.privacy.v1.app_state_service_pb2 import GetContactProfileResponse
from afterword.common.errors import UnavailableError
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.rpc.withheld import record_withheld
from afterword.policy.access import can_read_restricted
from afterword.policy.redaction import redact_text
from afterword.policy.responses import mask_response
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.storage import profiles


async def get_contact_profile(dependencies: PrivacyDependencies, owner: Owner) -> GetContactProfileResponse:
    """Firebase's contact fields take precedence. The user document's are used if it is unconfigured or unavailable."""
    profile = await profiles.get_profile(await dependencies.accounts.open_account(owner))
    contact = {name: profile.fields.get(name) for name in ("name", "email", "phone_number")}
    if dependencies.firebase:
        with suppress(UnavailableError):
            contact |= await dependencies.firebase.fetch_contact_fields(owner.uid)
    response = decode_leniently(GetContactProfileResponse, profile.fields.get("ai_user_profile", {}) | contact)
    if response.profile_text and not can_read_restricted(owner):
        response.profile_text, withheld_count = redact_text(response.profile_text)
        record_withheld(withheld_count)
    mask_response(owner, response)
    return response
