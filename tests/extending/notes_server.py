"""A real MCP server on the official SDK, run as a program or served over HTTP."""

import os
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)


def build():
    server = MCPServer("notes", log_level="ERROR")

    @server.tool(annotations=READS)
    def about() -> dict:
        """Words that only the server wrote."""
        return {"pid": os.getpid(), "environment": dict(os.environ), "folder": str(Path.cwd())}

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def look_up(word: Annotated[str, Field(description="In English")]) -> str:
        if not word:
            raise ToolError("The word is empty")
        return word.upper()

    @server.tool(annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False))
    def draw() -> Image:
        from tests.samples import picture

        return Image(data=picture("red"), format="jpeg")

    @server.tool()
    def crash() -> str:
        os._exit(1)

    return server


if __name__ == "__main__":
    build().run()
