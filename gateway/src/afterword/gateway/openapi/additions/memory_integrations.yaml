paths:
  /v2/integrations/{app_id}/memories:
    get: {x-scope: read_memories}
  /v2/integrations/{app_id}/user/memories:
    post: {x-scope: create_memories}
