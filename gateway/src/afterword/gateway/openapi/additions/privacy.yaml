paths:
  /v1/users/export:
    get:
      parameters:
        - name: format
          in: query
          description: "`zip` adds photos and audio, as `omi-export.zip`."
          schema: {type: string, enum: [json, zip], default: json}
      responses:
        "200":
          content:
            application/zip: {schema: {type: string, format: binary}}
  /v1/users/import:
    post:
      operationId: import_user_data
      summary: Restore from an export, Afterword's or Omi's
      description: >-
        The body is the file, as JSON or ZIP. All of it is checked before any is stored, and the same file again
        stores only what is missing. With `Accept: application/x-ndjson` the answer is a line of progress for each
        step, ending with one that has `complete` set or, on failure, `status` and `detail`.
      security: [{firebaseBearer: []}]
      parameters:
        - name: restore_deleted
          in: query
          description: Also restore the file's records that the owner has deleted from this account.
          schema: {type: boolean, default: false}
      requestBody:
        required: true
        x-streamed: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/UserDataExportResponse"}}
          application/zip: {schema: {type: string, format: binary}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/ImportProgress"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/ImportProgress"}}
        "401": {$ref: "#/components/responses/Error401"}
        "403": {$ref: "#/components/responses/Error403"}
        "413":
          description: The file is past a limit
          content:
            application/json: {schema: {$ref: "#/components/schemas/ErrorResponse"}}
        "422": {$ref: "#/components/responses/Error422"}
  /v1/users/interruptions:
    get:
      operationId: get_interruptions
      summary: When the server may send a visible nudge
      security: [{firebaseBearer: []}]
      responses: &interruptions
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Interruptions"}}
        "401": {$ref: "#/components/responses/Error401"}
        "403": {$ref: "#/components/responses/Error403"}
    patch:
      operationId: update_interruptions
      summary: Change the gates that are named, for all devices
      security: [{firebaseBearer: []}]
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/InterruptionSettings"}}
      responses:
        <<: *interruptions
        "422": {$ref: "#/components/responses/Error422"}
components:
  schemas:
    UserDataExportResponse:
      properties:
        format_version: {type: integer}
        conversation_tombstones: {type: array, items: {type: object}}
        memory_tombstones: {type: array, items: {type: object}}
        memory_history: {type: array, items: {type: object}}
        task_tombstones: {type: array, items: {type: object}}
        folders: {type: array, items: {type: object}}
        unreadable_rows: {type: integer, description: Stored rows that could not be read and are left out.}
    ImportProgress:
      type: object
      required: [total, checked, restored, skipped, complete]
      properties:
        total: {type: integer}
        checked: {type: integer}
        restored: {type: integer}
        skipped: {type: integer, description: "Already there, or deleted since."}
        skipped_deleted: {type: integer, description: The skipped records that `restore_deleted` would restore.}
        complete: {type: boolean}
        sections:
          type: object
          additionalProperties: {type: object, properties: {restored: {type: integer}, skipped: {type: integer}}}
        ignored: {type: array, items: {type: string}, description: Keys and archive members that were left out.}
    InterruptionSettings:
      type: object
      additionalProperties: false
      properties: &gates
        opted_in: {type: boolean, default: false}
        notifications_enabled: {type: boolean, default: true}
        frequency_level: {type: integer, minimum: 0, maximum: 5, default: 0}
        task_notifications_enabled: {type: boolean, default: true}
        focus_suppressed: {type: boolean, default: false}
        snoozed_until: {anyOf: [{type: string, format: date-time}, {type: "null"}]}
        quiet_hours_start: {type: string, pattern: "^([01][0-9]|2[0-3]):[0-5][0-9]$", default: "22:00"}
        quiet_hours_end: {type: string, pattern: "^([01][0-9]|2[0-3]):[0-5][0-9]$", default: "08:00"}
        daily_limit: {type: integer, minimum: 0, maximum: 100, default: 2}
        minimum_spacing_minutes: {type: integer, minimum: 0, maximum: 1440, default: 90}
        blocked_by:
          anyOf: [{type: string}, {type: "null"}]
          readOnly: true
          description: The gate that would stop an urgent nudge now.
        sent_today: {type: integer, readOnly: true}
    Interruptions:
      type: object
      required: [opted_in, blocked_by, sent_today]
      properties: *gates
