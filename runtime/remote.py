"""Running a whole chain, or a block of particles, on the user's executor."""

import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, wait
from typing import Any

from foppl.grammar.errors import FopplError
from foppl.runtime.jit.lapack import one_blas_thread
from foppl.runtime.jit.sources import source_digest

_POLL_SECONDS = 0.1


class Remote:
    def __init__(self, executor: Executor, check: Callable[[], None]) -> None:
        """`check` raises when the fit has been stopped."""
        self._executor, self._check = executor, check
        # A pool that forks does so at its first call: now, while no thread of ours holds a lock.
        self.results(tuple)

    def results(self, function: Callable[..., Iterable[Any]], *args: Any) -> list[Any]:
        """All that the function yields, from a copy of the arguments. So a call may be retried."""
        call = pickle.dumps((function, args))
        try:
            future: Future[list[Any]] = self._executor.submit(_run, source_digest(), call)
        except Exception as error:
            raise _failure(error) from error
        try:
            while wait([future], _POLL_SECONDS).not_done and not future.cancelled():
                self._check()
        finally:
            future.cancel()
        try:
            return future.result()
        except FopplError:
            raise
        except Exception as error:
            raise _failure(error) from error


def _run(digest: str, call: bytes) -> list[Any]:
    """What a worker does."""
    if digest != source_digest():
        message = "a worker of the executor has another version of foppl"
        raise FopplError(message, hint="install the same version on every machine")
    function, args = pickle.loads(call)
    with one_blas_thread():
        return list(function(*args))


def _failure(error: Exception) -> FopplError:
    message = f"the executor failed: {str(error) or type(error).__name__}"
    return FopplError(message, hint="check that it is running, and that its workers have foppl")
