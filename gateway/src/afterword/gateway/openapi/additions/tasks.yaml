paths:
  /tasks/{token}:
    get:
      operationId: show_shared_tasks
      summary: The page that a task share link opens
      security: []
      parameters:
        - {name: token, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The shared tasks., content: {text/html: {schema: {type: string}}}}
        "404": {description: The link has expired or does not exist., content: {text/html: {schema: {type: string}}}}
  /v1/action-items/batch:
    post:
      requestBody:
        x-max-bytes: 16777216
        x-max-values: 100000
        content: {application/json: {schema: {maxItems: 2000}}}
  /v1/action-items/sync-batch:
    patch:
      requestBody: {x-max-bytes: 16777216}
  /v1/action-items:
    post:
      parameters:
        - name: Idempotency-Key
          in: header
          required: false
          description: Only a request with the same key is a repeat. Other content under the key is 409.
          schema: {type: string, maxLength: 256}
components:
  schemas:
    ActionItemsSearchResponse:
      properties:
        keyword_only: {type: boolean, description: Present when there is no embedding model.}
