paths:
  /v3/memories/batch:
    post:
      requestBody: {x-max-bytes: 16777216}
  /v3/memory-imports/batch:
    post:
      requestBody: {x-max-bytes: 16777216}
  /v2/integrations/{app_id}/user/memories:
    post:
      requestBody: {x-max-bytes: 16777216}
  /v3/memories:
    get:
      parameters:
        - {name: include_archive, in: query, schema: {type: boolean, default: false}}
  /v3/memories/{memory_id}/read:
    patch:
      summary: Mark a memory as read or dismissed
      security: [{firebaseBearer: []}]
      parameters:
        - {name: memory_id, in: path, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                is_read: {type: [boolean, "null"]}
                is_dismissed: {type: [boolean, "null"]}
      responses:
        "200":
          description: The memory, with `is_read` and `is_dismissed`.
          content: {application/json: {schema: {$ref: "#/components/schemas/MemoryDB"}}}
  /v3/memories/{memory_id}/history:
    get:
      summary: A memory's evidence, changes and lineage
      security: [{firebaseBearer: []}]
      parameters:
        - {name: memory_id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The history, also of a memory that has been superseded.
          content: {application/json: {schema: {$ref: "#/components/schemas/MemoryHistory"}}}
components:
  schemas:
    Memory:
      properties:
        category:
          description: Any value is accepted. A retired name becomes `system`, and an unknown one `interesting`.
          $ref: "#/components/schemas/AnyCategory"
    AnyCategory: {}
    MemoryHistory:
      type: object
      required: [memory, status, evidence, entries, admission, replaced, replaced_by]
      properties:
        memory: {$ref: "#/components/schemas/MemoryDB"}
        status: {enum: [active, superseded]}
        evidence:
          type: array
          items:
            type: object
            properties:
              evidence_id: {type: string}
              conversation_id: {type: [string, "null"]}
              segment_ids: {type: array, items: {type: string}}
              quote: {type: [string, "null"]}
              spoken_at: {type: [string, "null"], format: date-time}
              is_locked: {type: boolean}
        entries:
          type: array
          items:
            type: object
            required: [action, at]
            properties:
              action: {type: string}
              at: {type: string, format: date-time}
              previous_content: {type: string}
              memory_ids: {type: array, items: {type: string}}
        admission: {type: [object, "null"]}
        replaced: {type: array, items: {$ref: "#/components/schemas/MemoryDB"}}
        replaced_by: {anyOf: [{$ref: "#/components/schemas/MemoryDB"}, {type: "null"}]}
