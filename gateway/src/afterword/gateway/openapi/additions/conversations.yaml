paths:
  /v1/conversations/from-segments:
    post:
      requestBody: {x-max-bytes: 33554432, x-max-values: 500000}
  /v1/conversations/{conversation_id}:
    delete:
      responses:
        "409": {description: The conversation was merged or split. `detail` names its successors.}
  /v1/conversations/{conversation_id}/split:
    post:
      operationId: split_conversation
      summary: Cut a conversation in two
      description: Answers at once, like a merge. Audio, photos, memories and tasks follow their words.
      security: [{firebaseBearer: []}]
      parameters:
        - {name: conversation_id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [segment_id]
              properties:
                segment_id: {type: string, minLength: 1, description: The first segment of the second part.}
                reprocess: {type: boolean, default: true}
      responses:
        "200":
          description: The split has started.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/MergeConversationsResponse"}
  /v1/conversations/merge-suggestions:
    get:
      operationId: suggest_merges
      summary: Groups of conversations that look like one
      security: [{firebaseBearer: []}]
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                required: [suggestions]
                properties:
                  suggestions:
                    type: array
                    items:
                      type: object
                      required: [conversation_ids, reason]
                      properties:
                        conversation_ids: {type: array, minItems: 2, items: {type: string}}
                        reason: {type: string, enum: [adjoining, double_recording]}
  /v1/audio-links/{token}:
    get:
      operationId: follow_audio_link
      summary: The audio behind a signed URL
      security: []
      parameters:
        - {name: token, in: path, required: true, schema: {type: string}}
        - {name: Range, in: header, schema: {type: string}}
      responses:
        "200": {description: WAV for one file or MP3 for the whole conversation.}
        "206": {description: The range that was asked for.}
        "416": {description: The range lies outside the audio.}
components:
  schemas:
    CreateConversationFromTranscriptRequest:
      properties:
        transcript_segments: {maxItems: 20000}
        time_zone:
          type: [string, "null"]
          description: The IANA zone that spoken dates are resolved in, instead of the account's.
        title:
          type: [string, "null"]
          maxLength: 10000
          description: Kept like a title that the owner typed. Generated, if absent or blank.
        restore_deleted:
          type: boolean
          default: false
          description: Store the transcript again even though the owner deleted the one with this `client_session_id`.
    CreateConversationTranscriptSegment:
      properties:
        speaker_name: {type: [string, "null"], description: The speaker's name in the transcript.}
    TranscriptSegment:
      properties:
        speaker_name: {type: string, description: Present if the transcript came with one.}
    ConversationCreateResponse:
      properties:
        replayed: {type: boolean, description: Present if the session id matched an earlier request.}
    MergeConversationsRequest:
      properties:
        timeline:
          type: [string, "null"]
          enum: [abutting, wall_clock, null]
          description: "`abutting`, the default, closes the gaps between sources. `wall_clock` keeps them."
    MergeConversationsResponse:
      properties:
        result_ids: {type: array, items: {type: string}, description: The ids that the results will have.}
