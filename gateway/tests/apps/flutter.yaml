# From app/lib in BasedHardware/omi: core/app_shell.dart, backend/http/api/ and services/account_cutover/.
headers: {X-App-Platform: ios, X-Device-Id-Hash: 1b2c3d4e, Content-Type: application/json}
screens:
  launch:
    - {request: GET /v1/account/cutover/control, expected: {client_action: none, product_traffic_allowed: true}}
    - {request: GET /v1/users/deletion-status, expected: {pending_deletion: false}}
    - {request: GET /v1/users/onboarding}
    - {request: GET /v3/speech-profile, unowned: true}
    - {request: GET /v1/users/language}
    - {request: PATCH /v1/users/language, body: {language: en}, expected: {status: ok}}
    - {request: GET /v1/users/profile}
    - {request: GET /v1/users/private-cloud-sync}
    - {request: GET /v1/users/training-data-opt-in, unowned: true}
    - {request: GET /v1/users/transcription-preferences, unowned: true}
    - {request: "GET /v1/users/people?include_speech_samples=true", expected: []}
    - {request: "GET /v2/messages?app_id=&dropdown_selected=false", unowned: true}
    - {request: GET /v1/users/me/subscription, unowned: true}
    - {request: GET /v1/task-integrations, unowned: true}
    - {request: POST /v1/users/fcm-token, body: {fcm_token: token, time_zone: Europe/Lisbon}, expected: {status: Ok}}
  conversations:
    - {request: "GET /v1/conversations?include_discarded=true&limit=50&offset=0&statuses=", expected: [{id: $conversation_id}]}
    - {request: "GET /v1/conversations?include_discarded=true&limit=1&offset=0&statuses=in_progress", expected: []}
    - {request: POST /v1/conversations, body: {}, unowned: true}
    - {request: GET /v1/folders, expected: [{name: Work}]}
    - {request: GET /v1/conversations/$conversation_id, expected: {id: $conversation_id}}
    - {request: GET /v1/conversations/$conversation_id/photos, expected: []}
    - {request: GET /v1/conversations/$conversation_id/recording, expected: {has_recording: false}}
    - {request: GET /v1/conversations/$conversation_id/suggested-apps, unowned: true}
    - {request: "GET /v1/users/analytics/memory_summary?memory_id=$conversation_id", unowned: true}
    - {request: POST /v1/users/people, body: {name: Rui}, save_id: person_id}
    - request: PATCH /v1/conversations/$conversation_id/segments/assign-bulk
      body: {segment_ids: [$segment_id], assign_type: person_id, value: $person_id}
    - {request: "PATCH /v1/users/people/$person_id/name?value=Rui%20Costa"}
    - {request: "GET /v1/users/people?include_speech_samples=true", expected: [{name: Rui Costa}]}
    - {request: POST /v1/folders, body: {name: Clients, color: "#3B82F6", icon: 📁}, save_id: folder_id}
    - request: POST /v1/folders/$folder_id/conversations/bulk-move
      body: {conversation_ids: [$conversation_id]}
      expected: {moved_count: 1}
    - request: GET /v1/conversations?include_discarded=true&limit=50&offset=0&statuses=&folder_id=$folder_id
      expected: [{transcript_segments: [{person_id: $person_id}]}]
    - {request: DELETE /v1/folders/$folder_id, status: 204}
  memories:
    - {request: "GET /v3/memories?limit=100&offset=0", expected: [{id: $memory_id}]}
    - {request: "GET /v3/memories?limit=100&offset=0&device_scope=current"}
    - {request: "GET /v3/memories/ledger-history?limit=500&offset=0", unowned: true}
    - {request: POST /v3/memories, body: {content: Swims on Sundays, visibility: public, category: manual}}
    - {request: "POST /v3/memories/$memory_id/review?value=true"}
    - {request: "PATCH /v3/memories/$memory_id/visibility?value=private"}
    - {request: DELETE /v3/memories/$memory_id}
  tasks:
    - {request: "GET /v1/action-items?limit=50&offset=0", expected: {action_items: [{id: $task_id}]}}
    - {request: PUT /v1/task-integrations/default, body: {app_key: apple_reminders}}
    - {request: GET /v1/task-integrations/default, expected: {default_app: apple_reminders}}
    - {request: "GET /v1/action-items/pending-sync?platform=apple_reminders"}
    - {request: POST /v1/action-items, body: {description: Book the venue, completed: false}}
    - {request: PATCH /v1/action-items/$task_id, body: {due_at: null}, expected: {due_at: null}}
    - {request: "PATCH /v1/action-items/$task_id/completed?completed=true", expected: {completed: true}}
    - {request: DELETE /v1/action-items/$task_id, status: 204}
