"""What the promotion gate found."""

from markupsafe import Markup

from logitserve.model.review import Review
from logitserve.report.markup import note, section, table, tag


def review_sections(review: Review | None) -> list[Markup]:
    if review is None:
        return []
    parts = [tag("p", f"Held back: {each}.", class_="alert") for each in review.objections]
    parts = parts or [note("Nothing held this version back when it was stored.")]
    if comparison := review.comparison:
        live = f"Version {comparison.version}"
        figures = {
            "This version, on rows that it had not seen": comparison.log_loss,
            f"{live}, on rows that it had not seen": comparison.live_recorded,
            f"{live}, on a sample of the new rows": comparison.live_on_new_rows,
        }
        rows = [[name, f"{loss:.4f}"] for name, loss in figures.items() if loss is not None]
        parts.append(table([["Against the live version", "Log-loss"], *rows]))
        seen = "was trained on the same data" if comparison.same_data else "may know the new rows"
        parts.append(note(f"{live} {seen}, so the higher of its figures is the one to beat."))
    if review.fingerprint:
        parts.append(note(f"The data's fingerprint is {review.fingerprint[:12]}."))
    return [section("Promotion", *parts)]
