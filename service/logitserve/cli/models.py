import json
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from logitserve.cli.options import DEFAULT_STORE, Json, Store
from logitserve.cli.text import columns
from logitserve.errors import DamagedModel, InputError

if TYPE_CHECKING:
    from logitserve.model.review import Review

FIGURES = {"rows": ",", "accuracy": ".4f", "log_loss": ".4f"}
HEADINGS = "NAME VERSION STATE CREATED CLASSES ROWS ACCURACY LOG-LOSS AGAINST"


def models(store: Store = DEFAULT_STORE, as_json: Json = False) -> None:
    """List the store's models and their versions.

    \b
    Example:
      logitserve models --json
    """
    from logitserve.store import names

    listing = [_model(name, store) for name in names(store)]
    if as_json:
        print(json.dumps(listing))
    elif listing:
        rows = [_row(model, version) for model in listing for version in model["versions"]]
        print(columns([HEADINGS.split(), *rows]))
        for model in listing:
            for line in _held_back(model):
                print(line)
    else:
        print(f"There are no models in {store}. Make one with: logitserve train --example iris")


def _model(name: str, store: str) -> dict[str, Any]:
    from concurrent.futures import ThreadPoolExecutor

    from logitserve.store import current_version, versions

    current = None
    with suppress(InputError):
        current = current_version(name, store)
    with ThreadPoolExecutor(16) as pool:  # In a bucket, each is a request.
        described = list(pool.map(partial(_version, name, store), versions(name, store)))
    return {"name": name, "current": current, "versions": described}


def _version(name: str, store: str, version: int) -> dict[str, Any]:
    from logitserve.store import summary

    try:
        found = summary(name, store, version)
    except DamagedModel as error:
        return {"version": version, "error": str(error)}
    settings, quality = found.settings or {}, found.quality or {}
    return {
        "version": version,
        "created": found.created,
        "target": found.target,
        "classes": found.classes,
        **{key: settings.get(key) for key in ("method", "C", "rows", "converged")},
        **{key: quality.get(key) for key in ("accuracy", "log_loss")},
        "objections": found.review.objections if found.review else (),
        **review_figures(found.review),
    }


def review_figures(review: "Review | None") -> dict[str, Any]:
    own = list(review.estimates.values())[-1:] if review else []
    found = review.comparison if review else None
    return {
        "fingerprint": review and review.fingerprint,
        "baseline_log_loss": own[0].baseline if own else None,
        "comparison": found
        and {
            "version": found.version,
            "same_data": found.same_data,
            "log_loss": found.log_loss,
            "live_log_loss": found.live_log_loss,
        },
    }


def _row(model: dict[str, Any], version: dict[str, Any]) -> tuple[object, ...]:
    start = (model["name"], version["version"])
    if "error" in version:
        return (*start, "damaged", *["-"] * 6)
    return (
        *start,
        "live" if version["version"] == model["current"] else "stored",
        version["created"][:16].replace("T", " ") + " UTC",
        len(version["classes"]),
        *(
            "-" if version[key] is None else format(version[key], form)
            for key, form in FIGURES.items()
        ),
        _against(version["comparison"]),
    )


def _against(comparison: dict[str, Any] | None) -> str:
    if not comparison or None in comparison.values():
        return "-"
    change = comparison["log_loss"] - comparison["live_log_loss"]
    return f"{change:+.4f} on version {comparison['version']}"


def _held_back(model: dict[str, Any]) -> list[str]:
    """Why each version since the live one did not go live."""
    return [
        f"{model['name']} version {each['version']} was held back: {'; '.join(each['objections'])}."
        for each in model["versions"]
        if each.get("objections") and each["version"] > (model["current"] or 0)
    ]
