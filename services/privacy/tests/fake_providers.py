"""A fake of the Firebase and Pinecone endpoints that the privacy service calls."""

from collections import defaultdict

UNREGISTERED = 404, {"error": {"status": "NOT_FOUND", "details": [{"errorCode": "UNREGISTERED"}]}}
BAD_TOKEN = 400, {"error": {"details": [{"fieldViolations": [{"field": "message.token"}]}]}}
WRONG_PROJECT = 404, {"error": {"status": "NOT_FOUND"}}
OUTAGE = 503, {"error": {"status": "UNAVAILABLE"}}


class FakeProviders:
    url: str

    def __init__(self):
        self.messages = []
        self.failures = defaultdict(list)  # Error responses by push token, `users` or `vectors`.
        self.users = {"ana", "ben"}
        self.vectors = {("ns1", "ana"), ("ns2", "ana"), ("ns2", "ben")}

    def __call__(self, request):
        body = request.json
        match request.path:
            case "/fcm.googleapis.com/v1/projects/demo/messages:send":
                if failures := self.failures[body["message"]["token"]]:
                    return failures.pop(0)
                self.messages.append(body["message"])
            case "/identitytoolkit.googleapis.com/v1/projects/demo/accounts:delete":
                if self.failures["users"]:
                    return self.failures["users"][0]
                if body["localId"] not in self.users:
                    return 400, {"error": {"message": "USER_NOT_FOUND"}}
                self.users.remove(body["localId"])
            case "/identitytoolkit.googleapis.com/v1/projects/demo/accounts:lookup":
                if self.failures["users"]:
                    return self.failures["users"][0]
                uids = self.users.intersection(body["localId"])
                return 200, {"users": [{"displayName": uid.title(), "phoneNumber": "+15555550100"} for uid in uids]}
            case "/describe_index_stats" if request.headers["Api-Key"] == "vector-key":
                return 200, {"namespaces": {namespace: {} for namespace, _ in self.vectors}}
            case "/vectors/delete" if self.failures["vectors"]:
                return self.failures["vectors"][0]
            case "/vectors/delete" if all(namespace != body["namespace"] for namespace, _ in self.vectors):
                return 404, {"code": 5, "message": "Namespace not found"}
            case "/vectors/delete":
                self.vectors.discard((body["namespace"], body["filter"]["uid"]["$eq"] if "filter" in body else None))
            case _:
                return 404, {}
        return 200, {}
