"""The key and the limits. Each can be set by a LOGITSERVE_* variable."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from logitserve.errors import InputError

Size = Annotated[ByteSize, Field(gt=0)]
# An empty key is refused: a secret that failed to arrive must not leave the server open.
Key = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Route = Annotated[str, StringConstraints(pattern=r"^(/[^{}]*)?$")]
MIB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOGITSERVE_", frozen=True)

    api_key: Key | None = Field(default=None, repr=False)
    strict: str = ""
    max_body_size: Size = ByteSize(64 * MIB)
    max_reply_size: Size = ByteSize(64 * MIB)
    max_in_flight: Size = ByteSize(128 * MIB)
    max_rows: PositiveInt = 100_000
    max_connections: PositiveInt = 4096
    request_seconds: PositiveFloat = 15
    drain_seconds: float = Field(default=1, ge=0)
    shutdown_seconds: PositiveInt = 20
    hang_seconds: float = Field(default=15, ge=1)
    log_predictions: Annotated[Path | None, BeforeValidator(lambda given: given or None)] = None
    log_file_size: Size = ByteSize(64 * MIB)
    log_total_size: Size = ByteSize(1024 * MIB)
    vertex_predict_route: Route = Field(default="", validation_alias="AIP_PREDICT_ROUTE")
    vertex_health_route: Route = Field(default="", validation_alias="AIP_HEALTH_ROUTE")


def settings_from_environment(**options: Any) -> Settings:
    """`options` that are not None win."""
    try:
        return Settings(**{key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        named = [(str(each["loc"][0]), each["msg"]) for each in error.errors()]
        faults = [f"{'LOGITSERVE_' * key.islower()}{key.upper()}: {fault}" for key, fault in named]
        raise InputError("; ".join(faults)) from None
