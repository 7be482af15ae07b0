"""A model that makes one scripted call each turn, behind OpenAI's Responses API and Anthropic's Messages API."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS = 1000
OUTPUT_TOKENS = 10


@dataclass
class Step:
    tool: str
    # Text goes to a free-form tool.
    arguments: dict | str
    # "ok", or the kind of cause that the call must get.
    outcome: str


def responses_turn(number, step):
    if step is None:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    elif isinstance(step.arguments, str):
        item = {"type": "custom_tool_call", "name": step.tool, "input": step.arguments}
    else:
        item = {"type": "function_call", "name": step.tool, "arguments": json.dumps(step.arguments)}
    if step is not None:
        item["call_id"] = f"call_{number}"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def messages_turn(number, step):
    if step is None:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if step else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


class MockModel(ThreadingHTTPServer):
    """Also collects the traces that are exported to it as OTLP/JSON."""

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = iter(script)
        self.turns = 0
        self.exports = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request, path = json.loads(self.body()), self.path.split("?")[0]
        turn = {"/v1/responses": responses_turn, "/v1/messages": messages_turn}.get(path)
        if path == "/v1/traces":
            self.server.exports.append(request)
        if turn is None:
            return self.reply("application/json", "{}")
        # A request without tools is housekeeping, such as asking for a title.
        is_scripted = bool(request.get("tools"))
        self.server.turns += is_scripted
        events = turn(self.server.turns, next(self.server.steps, None) if is_scripted else None)
        self.reply("text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
