"""The gate's rules. They use only a model's scores and its target's loss, whatever its terms."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from logitserve.gate import estimates
from logitserve.gate.contract import breaking_changes
from logitserve.gate.evidence import Evidence
from logitserve.gate.labels import is_quantity, swapped_classes
from logitserve.gate.leaks import Telling, most_telling
from logitserve.model.model import Model
from logitserve.model.review import Comparison, Estimate, Review
from logitserve.types import Floats

# Beyond chance is this many standard errors.
CHANCE = 2.5
# A difference in log-loss matters from this share of the baseline's, plus one of the live one's.
OF_BASELINE, OF_LIVE = 0.01, 0.02
# New data may be harder for any model, by this share of what the live one gains on the baseline.
HARDER = 0.1
# The log-likelihood by which unseen rows must favour a model over the class frequencies.
LEAST_GAIN = 5.0
# With fewer rows, or fewer nats of doubt in all their labels, a file is too small to tell.
FEWEST_ROWS, LEAST_DOUBT = 50, 35.0


def review(
    model: Model,
    evidence: Evidence | None,
    live: Model | None = None,
    live_version: int | None = None,
) -> Review:
    measured = estimates.recorded(model, evidence)
    fingerprint = evidence.fingerprint() if evidence else (model.review or Review()).fingerprint
    objections = [] if model.converged else ["the fit did not converge"]
    if (live is None or live.classes != model.classes) and is_quantity(model):
        objections.append(
            f"its {len(model.classes):,} classes look like the values of a quantity; group them"
        )
    objections += list(_against_frequencies(measured))[:1]
    comparison, telling = None, None
    if evidence:
        telling = most_telling(model, evidence.rows_for(model.schema), evidence.judged.labels)
    if live is not None and live_version is not None:
        same_data = fingerprint is not None and fingerprint == (live.review or Review()).fingerprint
        objections += (changes := breaking_changes(live, model))
        if model.record and live.record and 2 * model.record.rows < live.record.rows:
            objections.append(
                f"it has {model.record.rows:,} rows, under half of the live version's "
                f"{live.record.rows:,}"
            )
        if not changes:
            contest = Contest(model, evidence, live, measured, same_data=same_data)
            objections += list(contest.objections(telling))[:1]
            figures = contest.new, contest.recorded, contest.live_on_rows
            comparison = Comparison(
                live_version, same_data, *(each.log_loss if each else None for each in figures)
            )
    return Review(
        fingerprint=fingerprint,
        estimates=measured,
        least_doubt=telling.doubt if telling else (model.review or Review()).least_doubt,
        comparison=comparison,
        objections=tuple(objections),
    )


def _against_frequencies(measured: dict[str, Estimate]) -> Iterator[str]:
    for each in measured.values():
        if _can_tell(each) and each.rows * (each.baseline - each.log_loss) < LEAST_GAIN:
            yield (
                f"it is no better than the class frequencies, beyond chance (log-loss "
                f"{each.log_loss:.4f} against {each.baseline:.4f})"
            )


def _can_tell(estimate: Estimate) -> bool:
    return estimate.rows >= FEWEST_ROWS and estimate.rows * estimate.baseline >= LEAST_DOUBT


class Contest:
    """A new model against the live one, which has the same classes and fields.

    The live one may have been fitted to the new rows. So its loss on them can count against it, or
    against the labels, but the new model never has to beat less than the live one's own record.

    new, recorded: the two models' losses on rows that they had not seen.
    alike: whether those rows were chosen in the same way.
    """

    def __init__(
        self,
        model: Model,
        evidence: Evidence | None,
        live: Model,
        measured: dict[str, Estimate],
        *,
        same_data: bool,
    ) -> None:
        self.model, self.live, self.same_data = model, live, same_data
        self.evidence = evidence
        # Models that weight the classes differently aim at different losses.
        weightings = {each.record and each.record.class_weight for each in (model, live)}
        self.same_aim = len(weightings) == 1
        earlier = estimates.recorded(live, None) if self.same_aim else {}
        shared = [key for key in measured if key in earlier]
        self.alike = bool(shared)
        self.new = measured[shared[0]] if shared else next(iter(measured.values()), None)
        self.recorded = earlier[shared[0]] if shared else next(iter(earlier.values()), None)
        if self.recorded and self.recorded.baseline and (now := self.new or self.live_on_rows):
            old, scale = self.recorded, now.baseline / self.recorded.baseline
            self.recorded = Estimate(
                old.log_loss * scale, old.error * scale, now.baseline, old.rows
            )

    def objections(self, telling: Telling | None) -> Iterator[str]:
        """The most telling comes first."""
        yield from self._contradictions()
        yield from self._worse()
        if telling and not self.same_data:
            yield from self._leak(telling)

    def _contradictions(self) -> Iterator[str]:
        if not (self.evidence and (on_rows := self.live_on_rows)):
            return
        labels, classes = self.evidence.judged.labels, self.model.classes
        members = labels > 0 if labels.ndim > 1 else labels[:, None] == np.arange(len(classes))
        if pair := swapped_classes(self._live_scores, members):
            label, rival = (classes[index] for index in pair)
            yield (
                f"its labels contradict the live version's: rows labelled {label!r} look like "
                f"{rival!r} to that version"
            )
        guess = Estimate(on_rows.baseline, 0.0, on_rows.baseline, on_rows.rows)
        if self.new is None and self.same_aim and _can_tell(on_rows) and _exceeds(on_rows, guess):
            yield (
                "its labels contradict the live version's, which does worse on them than the "
                "class frequencies, and its own quality was not measured"
            )

    def _worse(self) -> Iterator[str]:
        recorded, on_rows = self.recorded, self.live_on_rows
        # On its own rows a model can only look better than it is.
        new = self.new if self.alike else self._new_on_rows
        if recorded is None:
            return
        fair = on_rows if on_rows and on_rows.log_loss > recorded.log_loss else recorded
        if new and _exceeds(new, fair, error=self._paired_error(new) if fair is recorded else None):
            yield (
                f"it is worse than the live version beyond chance (log-loss {new.log_loss:.4f} "
                f"against {fair.log_loss:.4f})"
            )
        new, harder = self.new or new, HARDER * max(recorded.baseline - recorded.log_loss, 0)
        if not (new and on_rows and _exceeds(new, recorded, harder)):
            return
        # A record that was measured in another way may be flattered, as by copies of rows.
        if self.alike or _exceeds(on_rows, recorded, harder):
            yield (
                f"it is worse than the live version was on its own data (log-loss "
                f"{new.log_loss:.4f} against {recorded.log_loss:.4f}), and that version gets "
                f"{on_rows.log_loss:.4f} on the new rows, so labels or inputs may be damaged"
            )

    def _leak(self, telling: Telling) -> Iterator[str]:
        """One field now leaves less doubt than the whole live version, or any of its fields."""
        before, new = self.recorded or self.live_on_rows, self.new or self._new_on_rows
        if not (before and new and before.baseline):
            return
        doubt, earlier = (
            before.log_loss / before.baseline,
            (self.live.review or Review()).least_doubt,
        )
        if earlier is not None:
            doubt = min(doubt, earlier)
        elif new.log_loss > before.log_loss / 2:
            return  # The field may always have told as much.
        if telling.leaves_less_than(doubt):
            yield (
                f"{telling.name!r} now gives the target away, which is too good to be true "
                f"(log-loss {new.log_loss:.4f} against {before.log_loss:.4f})"
            )

    def _paired_error(self, new: Estimate) -> float | None:
        """The same data has the same held-out rows, so only the models' difference is noise."""
        if not (self.same_data and self.alike and self.evidence):
            return None
        differences = self._losses(self._new_scores, self.model)
        differences -= self._losses(self._live_scores, self.live)
        paired = self._estimate(differences)
        return paired.error * math.sqrt(paired.rows / new.rows)

    @cached_property
    def live_on_rows(self) -> Estimate | None:
        if self.evidence is None:
            return None
        return self._estimate(self._losses(self._live_scores, self.live))

    @cached_property
    def _new_on_rows(self) -> Estimate | None:
        if self.evidence is None:
            return None
        return self._estimate(self._losses(self._new_scores, self.model))

    @cached_property
    def _live_scores(self) -> Floats:
        assert self.evidence is not None
        return self.live.scores(self.evidence.rows_for(self.live.schema))

    @cached_property
    def _new_scores(self) -> Floats:
        assert self.evidence is not None
        return self.model.scores(self.evidence.rows_for(self.model.schema))

    def _losses(self, scores: Floats, model: Model) -> Floats:
        assert self.evidence is not None
        return model.target.losses(scores, self.evidence.judged.labels)

    def _estimate(self, losses: Floats) -> Estimate:
        assert self.evidence is not None
        return estimates.of_rows(losses, self.model, self.evidence)


def _exceeds(
    loss: Estimate, other: Estimate, margin: float = 0.0, *, error: float | None = None
) -> bool:
    """Beyond chance, and by enough to matter."""
    unpaired = math.hypot(loss.error, other.error)
    chance = CHANCE * (unpaired if error is None else min(error, unpaired))
    matters = max(margin, OF_BASELINE * other.baseline + OF_LIVE * other.log_loss)
    return loss.log_loss - other.log_loss > chance + matters
