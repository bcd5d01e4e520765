paths:
  /v1/transcripts/search:
    get:
      operationId: search_transcripts
      summary: Single utterances that match by word or by meaning, best first
      security: [{firebaseBearer: []}]
      parameters:
        - {name: query, in: query, required: true, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 250, default: 10}}
        - {name: start_date, in: query, description: ISO 8601; inclusive, schema: {type: string}}
        - {name: end_date, in: query, description: A bare date is a whole day in the account's zone, schema: {type: string}}
        - {name: speaker_id, in: query, description: "`user`, or a person's id", schema: {type: string}}
        - {name: include_discarded, in: query, schema: {type: boolean, default: true}}
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [segments, keyword_only]
                properties:
                  segments: {type: array, items: {$ref: "#/components/schemas/SegmentHit"}}
                  keyword_only: {type: boolean, description: The server has no embedding model}
components:
  schemas:
    SegmentHit:
      type: object
      required: [conversation_id, segment_id, text, start, end, speaker_id, score]
      properties:
        conversation_id: {type: string}
        conversation_title: {type: string}
        segment_id: {type: string}
        text: {type: string}
        start: {type: number}
        end: {type: number}
        spoken_at: {type: string, format: date-time}
        speaker_id: {type: [integer, "null"]}
        speaker_name: {type: [string, "null"]}
        is_user: {type: boolean}
        person_id: {type: [string, "null"]}
        score: {type: number, description: From 0 to 1 relative to the best hit}
    SearchConversationsResponse:
      properties:
        keyword_only: {type: boolean, description: The server has no embedding model}
