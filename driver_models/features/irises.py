"""Tells shut eyes by their missing irises, with no calibration.

Where the rim of a pair of glasses crosses a shut eye, the mesh takes the rim for the upper lid, and
the gap hardly changes. The gap times the iris's contrast says how much iris shows.
"""

from collections import deque

from driver_models.features.observations import FAR_EYE_HIDDEN, Face

GONE_BELOW, FAINT_BELOW = 0.0016, 0.0024
GONE_FOR_TICKS = 20  # longer than a glint lasts
WIDEST_SHUT_GAP = 0.24


class Irises:
    def __init__(self) -> None:
        self._faint: deque[float] = deque(maxlen=GONE_FOR_TICKS)
        self.can_be_seen = True  # not if this driver's are pale, or behind a tint

    @property
    def are_faint(self) -> bool:
        return bool(self._faint)

    def are_gone(self, face: Face) -> bool:
        """Call on every tick. Glare often hides one iris, so both eyes must be in view."""
        gap, contrast, faint = face.eye_openness or 0, face.iris_contrast, self._faint
        in_view = self.can_be_seen and abs(face.rotation[0, 2]) < FAR_EYE_HIDDEN
        if (
            in_view
            and contrast is not None
            and gap < WIDEST_SHUT_GAP
            and gap * contrast < FAINT_BELOW
        ):
            faint.append(gap * contrast)
        else:
            faint.clear()
        return len(faint) == GONE_FOR_TICKS and sum(faint) < GONE_BELOW * GONE_FOR_TICKS
