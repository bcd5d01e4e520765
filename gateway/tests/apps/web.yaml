# From web/app/src/lib/api.ts in BasedHardware/omi. The app's own server relays these, so there is no CORS preflight.
headers: {Content-Type: application/json}
screens:
  launch:
    - {request: POST /v1/users/fcm-token, body: {fcm_token: token, time_zone: Europe/Lisbon}}
    - {request: GET /v1/users/language}
    - {request: GET /v1/users/me/subscription, unowned: true}
    - {request: GET /v2/messages, unowned: true}
  conversations:
    - request: GET /v1/conversations?limit=50&offset=0&include_discarded=false&statuses=processing%2Ccompleted
      expected: [{id: $conversation_id}]
    - {request: "GET /v1/users/daily-summaries?limit=30&offset=0", unowned: true}
    - {request: GET /v1/folders, expected: [{name: Work, icon: 💼}]}
    - {request: GET /v1/conversations/$conversation_id, expected: {id: $conversation_id}}
    - {request: POST /v1/users/people, body: {name: Rui}, save_id: person_id}
    - {request: PATCH /v1/users/people/$person_id/name, body: {name: Rui Costa}}
    - {request: GET /v1/users/people, expected: [{name: Rui Costa}]}
    - {request: POST /v1/folders, body: {name: Clients}, save_id: folder_id}
    - {request: PATCH /v1/conversations/$conversation_id/folder, body: {folder_id: $folder_id}}
    - {request: POST /v1/folders/reorder, body: {folder_ids: [$folder_id]}}
    - request: POST /v1/conversations/search
      body: {query: invoice, page: 1, per_page: 10, include_discarded: false}
      expected: {items: [{id: $conversation_id}]}
  memories:
    - {request: "GET /v3/memories?limit=100&offset=0", expected: [{id: $memory_id}]}
    - {request: "GET /v3/memories?limit=100&offset=0&categories=manual", expected: [{id: $memory_id}]}
    - {request: GET /v1/knowledge-graph}
    - {request: "PATCH /v3/memories/$memory_id?value=Grows%20plums"}
    - {request: "GET /v3/memories?limit=100&offset=0", expected: [{content: Grows plums}]}
  tasks:
    - {request: "GET /v1/action-items?limit=100&offset=0", expected: {action_items: [{id: $task_id}], has_more: false}}
    - {request: POST /v1/action-items, body: {description: Book the venue, due_at: null}}
    - {request: PATCH /v1/action-items/$task_id, body: {due_at: "2040-01-01T09:00:00.000Z"}}
    - {request: "PATCH /v1/action-items/$task_id/completed?completed=true", expected: {completed: true}}
