"""One turn of a model as the events of each provider's streaming API.

A turn has a number, the calls that it makes, and its input and output tokens. Without calls it says `TEXT`.
"""

import json

TEXT = "done"


def call_id(number, index):
    # Readers trust an id across sessions only if it is as long as a provider's.
    return f"call_{number:020}x{index}"


def responses(number, calls, tokens):
    items = []
    for index, call in enumerate(calls):
        item = {"call_id": call_id(number, index), "name": call.tool}
        if call.namespace:
            item["namespace"] = call.namespace
        if isinstance(call.arguments, str):
            items.append(item | {"type": "custom_tool_call", "input": call.arguments})
        else:
            items.append(item | {"type": "function_call", "arguments": json.dumps(call.arguments)})
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    for item in items or [said]:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def messages(number, calls, tokens):
    blocks = [
        (
            {"type": "tool_use", "id": call_id(number, index), "name": call.tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
        )
        for index, call in enumerate(calls)
    ]
    said = {"type": "text", "text": ""}, {"type": "text_delta", "text": TEXT}
    message = {"id": f"msg_{number:020}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"usage": {"input_tokens": tokens[0], "output_tokens": 1}}}
    for index, (block, delta) in enumerate(blocks or [said]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": tokens[1]}}
    yield {"type": "message_stop"}


def chat_completion(number, calls, tokens):
    """Returns the turn whole, as a request that does not stream gets it."""
    message = {"role": "assistant", "content": None if calls else TEXT}
    for index, call in enumerate(calls):
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        made = {"index": index, "id": call_id(number, index), "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    return {
        "id": f"chatcmpl-{number:020}",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)},
    }


def chat_completions(number, calls, tokens):
    whole = chat_completion(number, calls, tokens) | {"object": "chat.completion.chunk"}
    usage, [choice] = whole.pop("usage"), whole.pop("choices")
    yield whole | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]}
    yield whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}], "usage": usage}


def gemini(number, calls, tokens):
    parts = [{"functionCall": {"name": call.tool, "args": call.arguments}} for call in calls] or [{"text": TEXT}]
    usage = {"promptTokenCount": tokens[0], "candidatesTokenCount": tokens[1], "totalTokenCount": sum(tokens)}
    yield {
        "responseId": f"response-{number}",
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }
