"""Calls the tools through the official Python client. Its argument is http, or sidebox's path for stdio."""

import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamablehttp_client


def connect(how):
    if how != "http":
        return stdio_client(StdioServerParameters(command=how, args=["mcp"], env=dict(os.environ)))
    headers = {"Authorization": f"Bearer {os.environ['SIDEBOX_KEY']}"}
    return streamablehttp_client(os.environ["SIDEBOX_URL"] + "/mcp", headers=headers)


async def main():
    async with connect(sys.argv[1]) as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        assert "sandbox_status" in [tool.name for tool in (await session.list_tools()).tools]
        await session.call_tool("sandbox_write_file", {"path": "/data/f", "content": "from python"})
        assert (await session.call_tool("sandbox_read_file", {"path": "/nowhere"})).isError
        result = await session.call_tool("sandbox_exec_command", {"command": "sleep 1.5; cat /data/f"})
        print(result.structuredContent["stdout"])
        # A call that is left open must not spoil the exit.
        left = session.call_tool("sandbox_exec_command", {"command": "sleep 60"})
        try:
            await asyncio.wait_for(left, 0.5)
        except asyncio.TimeoutError:
            pass


asyncio.run(main())
