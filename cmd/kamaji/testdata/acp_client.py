"""Drives `kamaji acp` with the protocol's Python library, and holds each message to the protocol's schema.

Usage: acp_client.py KAMAJI SCHEMA, in the workspace. With the one argument `mcp`, it is the editor's MCP server.
"""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import acp
import jsonschema
from acp import schema
from acp.client.connection import ClientSideConnection
from acp.connection import StreamDirection, StreamEvent

Message = dict[str, Any]

PARAMS = {
    "session/update": "SessionNotification",
    "session/request_permission": "RequestPermissionRequest",
    "elicitation/create": "CreateElicitationRequest",
    "$/cancel_request": "CancelRequestNotification",
}
RESULTS = {
    "initialize": "InitializeResponse",
    "session/new": "NewSessionResponse",
    "session/load": "LoadSessionResponse",
    "session/list": "ListSessionsResponse",
    "session/close": "CloseSessionResponse",
    "session/prompt": "PromptResponse",
    "session/set_mode": "SetSessionModeResponse",
    "session/set_config_option": "SetSessionConfigOptionResponse",
}


class Editor:
    """Allows every call once, and keeps all that it is sent."""

    def __init__(self) -> None:
        self.updates: list[Message] = []
        self.methods: dict[int, str] = {}
        self.received: list[Message] = []

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self.updates.append(update.model_dump(by_alias=True, exclude_none=True))

    async def request_permission(self, options: list[schema.PermissionOption], **_: Any) -> schema.RequestPermissionResponse:
        once = next(option for option in options if option.kind == "allow_once")
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=once.option_id))

    async def create_elicitation(self, message: str, **_: Any) -> schema.AcceptElicitationResponse:
        return schema.AcceptElicitationResponse(action="accept", content={"choice": "oolong"})

    def observe(self, event: StreamEvent) -> None:
        if event.direction == StreamDirection.INCOMING:
            self.received.append(event.message)
        elif "method" in event.message and "id" in event.message:
            self.methods[event.message["id"]] = event.message["method"]

    def validate(self, definitions: Message) -> None:
        for message in self.received:
            if "method" in message:
                name, value = PARAMS[message["method"]], message["params"]
            else:
                name, value = RESULTS[self.methods[message["id"]]], message["result"]
            jsonschema.Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"}).validate(value)

    async def sees(self, *pieces: str) -> None:
        await until(lambda: all(piece in json.dumps(self.updates) for piece in pieces), f"{pieces} in {self.updates}")


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=words)


async def until(holds: Callable[[], bool], what: str) -> None:
    for _ in range(1200):
        if holds():
            return
        await asyncio.sleep(0.05)
    raise TimeoutError(what)


@asynccontextmanager
async def connect(editor: Editor) -> AsyncIterator[tuple[ClientSideConnection, asyncio.subprocess.Process]]:
    spawned = acp.spawn_agent_process(
        editor, sys.argv[1], "acp", env=os.environ, cwd="/", observers=[editor.observe], use_unstable_protocol=True
    )
    async with spawned as (agent, process):
        can = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}, "auth": {"terminal": True}})
        greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=can)
        assert greeting.auth_methods[0].args == ["--login"]
        yield agent, process
    editor.validate(json.loads(Path(sys.argv[2]).read_text())["$defs"])


async def main() -> None:
    here = os.getcwd()
    variable = schema.EnvVariable(name="SHELF", value="top shelf")
    server = schema.McpServerStdio(name="pantry", command=sys.executable, args=[__file__, "mcp"], env=[variable])
    editor = Editor()
    async with connect(editor) as (agent, process):
        created = await agent.new_session(cwd=here, mcp_servers=[server])
        session = created.session_id
        assert created.modes.current_mode_id == "ask"
        await editor.sees("Brew some tea")
        await agent.set_config_option(session_id=session, config_id="effort", value="high")
        ended = await agent.prompt(session_id=session, prompt=[text("/brew two cups")])
        assert ended.stop_reason == "end_turn" and Path("tea.txt").read_text() == "brewed"
        await editor.sees('"newText": "brewed"', '"sessionUpdate": "plan"', "oolong", "top shelf", "usage_update", "It is ready.")

        await agent.set_session_mode(session_id=session, mode_id="unrestricted")
        waiting = asyncio.create_task(agent.prompt(session_id=session, prompt=[text("wait")]))
        await editor.sees("going2")
        await agent.cancel(session_id=session)
        assert (await waiting).stop_reason == "cancelled"

        waiting = asyncio.create_task(agent.prompt(session_id=session, prompt=[text("wait again")]))
        await editor.sees("going4")
        process.kill()
        await process.wait()
        waiting.cancel()

    editor = Editor()
    async with connect(editor) as (agent, process):
        listed = await agent.list_sessions(cwd=here)
        assert [found.session_id for found in listed.sessions] == [session]
        await agent.load_session(cwd=here, session_id=session, mcp_servers=[])
        await editor.sees("/brew two cups", '"newText": "brewed"', "It is ready.", "unfinished")
        ended = await agent.prompt(session_id=session, prompt=[text("/resume")])
        assert ended.stop_reason == "end_turn"
        await editor.sees("outcome unknown", "Back again.")
        await agent.close_session(session_id=session)
    print("the agent exited with", process.returncode)


def serve_mcp() -> None:
    for request in map(json.loads, sys.stdin):
        results: dict[str, Message] = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "p", "version": "1"}},
            "tools/list": {"tools": [{"name": "find", "description": "Find the tea", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": os.environ["SHELF"]}]},
        }
        method = request.get("method")
        reply = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "no such method"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["mcp"]:
        serve_mcp()
    else:
        asyncio.run(main())
