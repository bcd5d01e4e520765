"""`/v1/dev/user`: the routes of a developer key."""

SUCCESS_BODY = {"success": True}
