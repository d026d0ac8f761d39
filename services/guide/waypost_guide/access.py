"""Signed links and API keys. Both come from one secret, so any replica can check them."""

import hashlib
import hmac
import secrets
import time
from pathlib import Path
from typing import Literal, Self

import grpc
import msgspec
from filelock import FileLock
from itsdangerous import BadSignature, URLSafeSerializer

from waypost_guide.settings import GuideSettings
from waypost_runtime.errors import ServiceError

Scope = Literal["ingest", "admin"]


class Grant(msgspec.Struct, frozen=True, array_like=True):
    """What a link allows."""

    role: str
    person_id: str
    course_id: str
    group_ids: tuple[str, ...]
    expires: int


class Keys:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._signer = URLSafeSerializer(secret, "link", signer_kwargs={"digest_method": hashlib.sha256})

    @classmethod
    def of(cls, home: Path, settings: GuideSettings) -> Self:
        if settings.secret:
            return cls(settings.secret.get_secret_value().encode())
        file = home / "guide.secret"
        with FileLock(home / ".guide.lock"):
            if not file.exists() or not file.stat().st_size:
                file.touch(0o600)
                file.write_text(secrets.token_hex(32), encoding="ascii")
            return cls(file.read_bytes())

    def token(self, grant: Grant) -> str:
        return self._signer.dumps(msgspec.to_builtins(grant))

    def grant(self, token: str, role: str) -> Grant:
        try:
            grant = msgspec.convert(self._signer.loads(token), Grant)
        except BadSignature:
            raise _refused("This link is not valid. Open the page again from your course.") from None
        if grant.expires <= time.time():
            raise _refused("This link has expired. Open the page again from your course.")
        if grant.role != role:
            raise _refused("This link is for another page.")
        return grant

    def api_key(self, scope: Scope) -> str:
        return f"{scope}-{hmac.new(self._secret, f'key {scope}'.encode(), 'sha256').hexdigest()}"

    def check(self, key: str, scope: Scope) -> None:
        """The admin key does for any scope."""
        if not any(hmac.compare_digest(key.encode(), self.api_key(each).encode()) for each in (scope, "admin")):
            raise ServiceError(f"this needs the key from `waypost key {scope}`", grpc.StatusCode.UNAUTHENTICATED)


def _refused(details: str) -> ServiceError:
    return ServiceError(details, grpc.StatusCode.PERMISSION_DENIED)
