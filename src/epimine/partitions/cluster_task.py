"""A task on a Dask cluster, which can be waited for a moment at a time."""

import asyncio
from concurrent.futures import Future
from typing import Any


class ClusterTask:
    """Dask's own timed wait cancels the fetch when the time is up, and fails if the result comes just then.

    Here the first wait begins one fetch on the client's event loop, which goes on between the waits.
    """

    def __init__(self, future: Any) -> None:
        self.future = future
        self._fetch: Future[Any] | None = None

    def result(self, seconds: float) -> Any:
        """Raises TimeoutError if the result is not here by then."""
        if self._fetch is None:
            self._fetch = asyncio.run_coroutine_threadsafe(self._fetched(), self.future.client.loop.asyncio_loop)
        return self._fetch.result(seconds)

    async def _fetched(self) -> Any:
        return await self.future

    def cancel(self) -> None:
        """This ends the fetch too."""
        self.future.cancel()
