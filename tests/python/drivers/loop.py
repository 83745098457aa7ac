"""One event loop for all chats, since a model's client keeps connections that belong to one."""

import asyncio

wait = asyncio.new_event_loop().run_until_complete
