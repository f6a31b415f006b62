#!/usr/bin/env python3
"""Stands in for Harbor's side-car, as its first process and as its command `network-policy`."""

import asyncio
import os
import sys
from pathlib import Path

POLICY = Path("/tmp/policy")
READY = Path("/tmp/ready")
PORT = 8080


def apply(policy: str) -> None:
    POLICY.write_text(policy)
    with open("/shared/policies", "a") as log:
        log.write(f"{os.environ['CONTAINER']}: {policy}\n")


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.close()


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    if "127.0.0.1" not in POLICY.read_text().split():
        writer.close()
        return
    model_reader, model_writer = await asyncio.open_unix_connection("/shared/model.sock")
    await asyncio.gather(copy(reader, model_writer), copy(model_reader, writer))


async def serve() -> None:
    apply(os.environ["FIRST_POLICY"].strip())
    server = await asyncio.start_server(relay, "127.0.0.1", PORT)
    READY.touch()
    await server.serve_forever()


if sys.argv[1:]:
    apply(" ".join(sys.argv[1:]))
else:
    asyncio.run(serve())
