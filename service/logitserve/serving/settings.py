"""The key and the limits. Each can be set by a LOGITSERVE_* variable."""

from typing import Annotated

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, StringConstraints, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from logitserve.errors import InputError

Size = Annotated[ByteSize, Field(gt=0)]
# An empty key is refused: a secret that failed to arrive must not leave the server open.
Key = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
MIB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOGITSERVE_", frozen=True)

    api_key: Key | None = Field(default=None, repr=False)
    max_body_size: Size = ByteSize(64 * MIB)
    max_reply_size: Size = ByteSize(64 * MIB)
    max_in_flight: Size = ByteSize(128 * MIB)
    max_rows: PositiveInt = 100_000
    max_connections: PositiveInt = 4096
    request_seconds: PositiveFloat = 15
    drain_seconds: float = Field(default=1, ge=0)
    shutdown_seconds: PositiveInt = 20


def settings_from_environment() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"LOGITSERVE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()]
        raise InputError("; ".join(faults)) from None
