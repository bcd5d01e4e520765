paths:
  /v1/dev/user/conversations/from-segments:
    post:
      requestBody: {x-max-bytes: 16777216}
components:
  schemas:
    McpApiKeyCreate:
      properties:
        scopes:
          type: [array, "null"]
          items: {type: string}
          description: Such as `memories.read`. By default every scope except `restricted.read`.
