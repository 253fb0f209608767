"""From a file of labelled rows to a production classifier API in two commands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logitserve.api import fit
    from logitserve.errors import ConvergenceWarning, InputError, InputWarning, LogitserveError
    from logitserve.model.model import Model
    from logitserve.serving.app import create_app
    from logitserve.sklearn import from_sklearn
    from logitserve.store import load
    from logitserve.workflows.publish import publish

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "InputWarning",
    "LogitserveError",
    "Model",
    "create_app",
    "fit",
    "from_sklearn",
    "load",
    "publish",
]

# Imported on first use, so that a server never loads the trainer, nor the trainer a server.
_HOMES = {
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "InputWarning": "errors",
    "LogitserveError": "errors",
    "Model": "model.model",
    "create_app": "serving.app",
    "fit": "api",
    "from_sklearn": "sklearn",
    "load": "store",
    "publish": "workflows.publish",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'logitserve' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"logitserve.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
