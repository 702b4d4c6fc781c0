"""The history store: each user's timeline, and marks for the days that were loaded."""

from collections.abc import Mapping

from pydantic import SecretStr

from fancycle.core.workspace import Workspace
from fancycle.ingest.erasure import is_erased
from fancycle.serving.store import timeline
from fancycle.serving.store.backend import Backend
from fancycle.serving.store.embedded import Embedded
from fancycle.serving.store.timeline import Caps, History, Impression


class Histories:
    """In Redis if its URL is given, and otherwise in a file in the workspace."""

    def __init__(self, workspace: Workspace, redis: SecretStr | None = None) -> None:
        self._workspace = workspace
        self._backend: Backend
        if redis:
            from fancycle.serving.store.shared import Shared

            self._backend = Shared(redis.get_secret_value())
        else:
            self._backend = Embedded(workspace / "history/users.sqlite")

    def read(self, user_id: str) -> History:
        return History(self._backend.get(_user(user_id)))

    def news(self, user_id: str, impressions: list[Impression]) -> list[bool]:
        """For each impression, whether the store lacks it or its click."""
        return timeline.news(self._backend.get(_user(user_id)), impressions)

    def add(self, users: Mapping[str, list[Impression]], caps: Caps) -> None:
        """Merge each user's impressions, of which there is at least one, with those held."""
        kept = [user for user in users if not is_erased(self._workspace, user)]
        if not kept:
            return

        def merged(held: list[bytes | None]) -> list[bytes]:
            return [timeline.merge(old, users[u], caps) for u, old in zip(kept, held, strict=True)]

        self._backend.update([_user(user) for user in kept], merged, _lifetime(caps))
        for user in kept:
            if is_erased(self._workspace, user):  # An erasure ran meanwhile.
                self.erase(user)

    def erase(self, user_id: str) -> None:
        self._backend.delete(_user(user_id))

    def has_mark(self, name: str) -> bool:
        return self._backend.get(f"mark:{name}") is not None

    def mark(self, name: str, caps: Caps) -> None:
        self._backend.update([f"mark:{name}"], lambda _: [b"1"], _lifetime(caps))

    def sweep(self) -> None:
        self._backend.sweep()

    def close(self) -> None:
        self._backend.close()


def _user(user_id: str) -> str:
    return f"user:{user_id}"


def _lifetime(caps: Caps) -> int:
    """Seconds after its last write by which all of a timeline has left every model's window."""
    return (caps.days + 2) * 24 * 3600
