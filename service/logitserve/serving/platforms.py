"""Where a platform that starts our image wants the port and the store. Light enough for --help."""

import os
from pathlib import Path

from logitserve.errors import InputError

DEFAULT_PORT = 8000
SAGEMAKER_PORT = 8080
SAGEMAKER_STORE = Path("/opt/ml/model")
PORT_VARIABLES = ("LOGITSERVE_PORT", "SAGEMAKER_BIND_TO_PORT", "AIP_HTTP_PORT", "PORT")


def default_port() -> int:
    for name in PORT_VARIABLES:
        value = os.environ.get(name, "").strip()
        # Kubernetes sets NAME_PORT=tcp://… for each Service, and one may well be named after us.
        if value and "://" not in value:
            if not (value.isdecimal() and int(value) < 2**16):
                raise InputError(f"{name} must be a port from 0 to 65535, not {value!r}")
            return int(value)
    return SAGEMAKER_PORT if _is_sagemaker() else DEFAULT_PORT


def platform_store() -> str | None:
    """The models that the platform was told to deploy, which the image's own must not hide."""
    address = os.environ.get("AIP_STORAGE_URI")
    if address and address.startswith("gs://"):
        raise InputError(
            "AIP_STORAGE_URI names Cloud Storage, which cannot be a store; build the model into "
            "the image, and upload that with no artifact URI"
        )
    return address or (str(SAGEMAKER_STORE) if _is_sagemaker() else None)


def _is_sagemaker() -> bool:
    return SAGEMAKER_STORE.is_dir() and any(SAGEMAKER_STORE.iterdir())
