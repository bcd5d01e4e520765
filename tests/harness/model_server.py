"""A scripted language model. A test that takes the `model_server` fixture gets a `cluster` that uses it."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass

REFUSAL = object()


@dataclass(frozen=True)
class ModelRequest:
    """`shape` is the name of the requested response class, and `data` is the decoded user message."""

    shape: str
    instructions: str
    data: object


@dataclass(frozen=True)
class Stall:
    """A scripted response that delays for `seconds`, and then returns status 504."""

    seconds: float


class ModelServer:
    url: str

    def __init__(self):
        self.questions = []
        self._scripts = defaultdict(lambda: [400])

    def script_responses(self, shape, *responses):
        """Return `responses` in order, repeating the last, to requests for the response class named `shape`.

        A response is a dict; a str, sent verbatim; an int, sent as the HTTP status; REFUSAL; a Stall; or a function
        from the request's data to one of these. Requests for a class without a script get status 400.
        """
        self._scripts[shape] = list(responses)

    def get_requests(self, shape):
        return [request for request in self.questions if request.shape == shape]

    def __call__(self, http_request):
        system, user = http_request.json["messages"]
        shape = http_request.json["response_format"]["json_schema"]["name"]
        request = ModelRequest(shape, system["content"], json.loads(user["content"]))
        self.questions.append(request)
        script = self._scripts[shape]
        response = script.pop(0) if len(script) > 1 else script[0]
        if callable(response):
            response = response(request.data)
        if isinstance(response, Stall):
            time.sleep(response.seconds)
            response = 504
        if isinstance(response, int):
            return response, {"error": {"message": "scripted"}}
        message = {"role": "assistant", "content": None, "refusal": "No."}
        if response is not REFUSAL:
            message = {"role": "assistant", "content": response if isinstance(response, str) else json.dumps(response)}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]}
