# From desktop/macos/Desktop/Sources in BasedHardware/omi: APIClient.swift, its extensions, and AccountCutover/.
headers: {X-App-Platform: macos, X-Device-Id-Hash: 0a1b2c3d, Content-Type: application/json}
screens:
  launch:
    - request: GET /v1/account/cutover/control
      expected: # Every key is required, and the app stays on its loading screen until they decode.
        schema_version: 1
        state: legacy
        account_generation: 0
        ui_generation: 0
        api_generation: 0
        client_action: none
        offline_queue_instruction: none
        stranded_new_data: false
        legacy_writes_allowed: true
        product_traffic_allowed: true
        auth_bootstrap_reachable: true
    - {request: "GET /v2/desktop/update-policy?platform=macos", unowned: true, anonymous: true}
    - {request: GET /v1/users/assistant-settings, unowned: true}
    - {request: GET /v1/users/transcription-preferences, unowned: true}
    - {request: GET /v1/users/daily-summary-settings, unowned: true}
    - {request: PATCH /v1/users/profile, body: {name: Ana}, unowned: true}
    - {request: PATCH /v1/users/onboarding, body: {acquisition_source: friend}, expected: {status: ok}}
    - {request: PATCH /v1/users/language, body: {language: en}, expected: {status: ok, single_language_mode: false}}
    - {request: GET /v1/users/language, expected: {language: en}}
    - {request: GET /v1/users/profile}
    - {request: PATCH /v1/users/notification-settings, body: {frequency: 3}, expected: {enabled: true, frequency: 3}}
    - {request: GET /v1/users/notification-settings, expected: {enabled: true, frequency: 3}}
    - {request: GET /v1/users/store-recording-permission, expected: {store_recording_permission: false}}
    - {request: GET /v1/users/private-cloud-sync}
    - {request: GET /v1/scores}
    - {request: GET /v1/goals/all, expected: []}
    - {request: "GET /v1/goals/canonical/list?include_ended=true", expected: []}
    - {request: GET /v1/goals/completed, unowned: true}
    - {request: GET /v1/what-matters-now}
  conversations:
    - request: GET /v1/conversations?limit=50&offset=0&include_discarded=false&statuses=completed,processing
      expected: [{id: $conversation_id}]
    - {request: "GET /v1/conversations/count?include_discarded=false&statuses=completed,processing", expected: {count: 1}}
    - {request: "GET /v1/conversations/count?include_discarded=true&sources=friend,omi", expected: {sources: [friend, omi]}}
    - {request: GET /v1/folders, expected: [{name: Work}, {name: Personal}, {name: Social}]}
    - {request: GET /v1/conversations/$conversation_id, expected: {id: $conversation_id}}
    - {request: "PATCH /v1/conversations/$conversation_id/starred?starred=true", expected: {conversation: {starred: true}}}
    - request: PATCH /v1/conversations/$conversation_id/title?title=Invoice%20call
      expected: {conversation: {structured: {title: Invoice call}}}
    - {request: POST /v1/folders, body: {name: Clients}, save_id: folder_id}
    - request: PATCH /v1/conversations/$conversation_id/folder
      body: {folder_id: $folder_id}
      expected: {conversation: {folder_id: $folder_id}}
    - request: GET /v1/conversations?limit=50&offset=0&include_discarded=false&folder_id=$folder_id&starred=true
      expected: [{id: $conversation_id}]
    - {request: PATCH /v1/conversations/$conversation_id/folder, body: {}, expected: {conversation: {folder_id: null}}}
    - request: POST /v1/conversations/search
      body: {query: invoice, page: 1, per_page: 10, include_discarded: false}
      expected: {items: [{id: $conversation_id}]}
  memories:
    - {request: "GET /v3/memories?limit=100&offset=0", expected: [{id: $memory_id}]}
    - {request: "GET /v3/memories?limit=100&offset=0&tags=tips&include_dismissed=true"}
    - {request: PATCH /v3/memories/$memory_id/read, body: {is_read: true}, expected: {id: $memory_id, is_read: true}}
    - {request: PATCH /v3/memories/$memory_id/visibility, body: {value: private}, expected: {status: ok}}
    - {request: PATCH /v3/memories/$memory_id, body: {value: Grows figs and plums}, expected: {status: ok}}
    - {request: GET /v1/knowledge-graph}
    - {request: POST /v3/memories/mark-all-read, body: {}, unowned: true}
    - {request: PATCH /v3/memories/visibility, body: {value: private}, unowned: true}
  tasks:
    - request: GET /v1/action-items?limit=100&offset=0&completed=false
      expected: {action_items: [{id: $task_id}], has_more: false}
    - {request: "GET /v1/action-items?limit=100&offset=0&completed=false&start_date=2020-01-01T00:00:00.000Z"}
    - {request: GET /v1/action-items/ids, expected: {ids: [$task_id]}}
    - {request: POST /v1/staged-tasks/migrate}
    - {request: POST /v1/staged-tasks/migrate-conversation-items, expected: {migrated: 0, deleted: 0}}
    - {request: GET /v1/candidates/control}
    - {request: "GET /v1/candidates?status=pending&limit=100&offset=0&surface=suggested"}
    - request: POST /v1/action-items
      body: {description: Book the venue, source: manual, priority: high, category: work, relevance_score: 3}
      expected: {description: Book the venue, completed: false}
    - {request: PATCH /v1/action-items/batch, body: {items: [{id: $task_id, sort_order: 1, indent_level: 0}]}}
    - {request: PATCH /v1/action-items/batch-scores, body: {scores: [{id: $task_id, relevance_score: 1}]}, unowned: true}
    - {request: PATCH /v1/action-items/$task_id, body: {completed: true}, expected: {completed: true}}
