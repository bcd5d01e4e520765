paths:
  /v1/mcp/profile:
    get: {x-scope: memories.read}
  /v2/integrations/{app_id}/conversations:
    get: {x-scope: read_conversations}
  /v2/integrations/{app_id}/search/conversations:
    post: {x-scope: read_conversations}
  /v2/integrations/{app_id}/user/conversations:
    post: {x-scope: create_conversations}
  /v2/integrations/{app_id}/tasks:
    get: {x-scope: read_tasks}
  /v1/users/people/{person_id}/name:
    patch:
      description: The mobile app sends the name as `value`, and the web app as `name` in the body.
      parameters:
        - {name: value, required: false, schema: {maxLength: 2048}}
      requestBody:
        content: {application/json: {schema: {type: object, properties: {name: {type: string}}}}}
  /v1/speech-samples/{token}:
    get:
      operationId: download_speech_sample
      summary: The audio behind a signed link in a person's `speech_samples`
      security: []
      parameters:
        - {name: token, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The sample., content: {audio/wav: {schema: {type: string, format: binary}}}}
        "403": {description: The link is invalid or has expired.}
        "404": {description: The sample no longer exists.}
  /v1/task-integrations/default:
    get:
      operationId: get_default_task_app
      summary: The app that new tasks are exported to
      security: [{firebaseBearer: []}]
      responses:
        "200":
          description: The chosen app.
          content: {application/json: {schema: {$ref: "#/components/schemas/DefaultTaskApp"}}}
    put:
      operationId: set_default_task_app
      summary: Choose the app that new tasks are exported to
      security: [{firebaseBearer: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [app_key]
              properties:
                app_key: {type: string, maxLength: 64, pattern: "^[a-z0-9_]*$", description: Such as `apple_reminders`.}
      responses:
        "200":
          description: The chosen app.
          content: {application/json: {schema: {$ref: "#/components/schemas/DefaultTaskApp"}}}
components:
  schemas:
    DefaultTaskApp:
      type: object
      required: [default_app]
      properties:
        default_app: {type: [string, "null"]}
