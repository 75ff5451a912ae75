"""How open the eyes are, on a scale from this driver's own shut eye (0) to their open one (1).

Face Mesh leaves a shut eye up to 60% open, and more behind glasses. So the gap between the lids is
joined by the iris's contrast, which vanishes behind a lid, and both are judged against the driver's
usual values. The driver's blinks show what their shut eye reads.
"""

from collections import deque
from math import inf
from statistics import median

import numpy as np

from driver_models.features.irises import Irises
from driver_models.features.neutral import SAMPLES_PER_SECOND, Calibration
from driver_models.features.observations import Face
from driver_models.features.running_quantile import RunningQuantile

TYPICAL_GAP = 0.28  # in eye widths, until this driver's is seen
RESTING = 0.3  # the quantile of open eyes that is the reference; a stare must not set it
LEAST_OPEN_GAP = 0.12
GAP_WEIGHT = 0.73
CONTRAST_RATIOS = 0.25, 1.3  # light changes it too, so it may not decide alone
TYPICAL_SHUT, SHUT_RATIOS = 0.39, (0.3, 0.5)
HELD_SHUT_MARGIN = 0.1  # a held closure reads higher than the bottom of a blink
AWAKE_ABOVE, LEARN_ABOVE = 0.4, 0.55  # of the openness; a shut eye is never learned as normal
GAP_MEMORY_S = 1800  # long, so that lids which sink with fatigue do not become normal
CONTRAST_MEMORY_S = 60
# Open lids narrow as the head bows (by degrees, measured on Pointing'04) and with a smile.
_BY_PITCH = np.array([-26.0, -14, -6, 0]), np.array([0.3, 0.63, 0.93, 1])
_BY_SMILE = np.array([0.59, 0.68]), np.array([1, 0.55])
NARROWED = 0.8  # by these, lids may hide the iris of an open eye


class Lids:
    def __init__(self, saved: Calibration | None = None) -> None:
        self._forget()
        self.shut_ratio = (saved and saved.shut_ratio) or TYPICAL_SHUT
        if saved and saved.eye_openness and saved.iris_contrast:
            self._gap.add([saved.eye_openness], 5 * SAMPLES_PER_SECOND)
            self._contrast.add([saved.iris_contrast], 5 * SAMPLES_PER_SECOND)
        self._blink_depths: deque[float] = deque(maxlen=30)
        self._dip: tuple[float, float] | None = None  # its start, and the lowest ratio
        self._while_shut: deque[float] = deque(maxlen=20)
        self._blinks_while_shut = 0
        self._irises = Irises()

    def _forget(self) -> None:
        self._gap = RunningQuantile(1, GAP_MEMORY_S * SAMPLES_PER_SECOND, RESTING)
        self._contrast = RunningQuantile(1, CONTRAST_MEMORY_S * SAMPLES_PER_SECOND, RESTING)

    @property
    def open_gap(self) -> float:
        return self._gap.value[0]

    @property
    def open_contrast(self) -> float:
        return self._contrast.value[0]

    def openness(self, t: float, face: Face, pitch_deg: float) -> float | None:
        """Call on every tick. `pitch_deg` is the mesh's, from the neutral pose."""
        if face.eye_openness is None:
            return None
        expected = float(np.interp(pitch_deg, *_BY_PITCH) * np.interp(face.smile or 0, *_BY_SMILE))
        ratio = face.eye_openness / (self.open_gap or TYPICAL_GAP)
        if self.open_contrast and face.iris_contrast is not None:
            lowest, highest = CONTRAST_RATIOS
            contrast = min(max(face.iris_contrast / self.open_contrast, lowest), highest)
            ratio = ratio**GAP_WEIGHT * contrast ** (1 - GAP_WEIGHT)
        elif not self.open_gap and face.eye_openness >= LEAST_OPEN_GAP:
            ratio = 1.0  # a first sight of narrow eyes
        ratio = min(ratio / expected, max(ratio, 1))
        self._watch_blinks(t, ratio)
        openness = max(ratio - self.shut_ratio, 0) / (1 - self.shut_ratio)
        if self._irises.are_gone(face) and expected > NARROWED:
            openness = 0
        self._doubt_shut_eyes(ratio, openness < AWAKE_ABOVE)
        return openness

    def learn(self, face: Face, openness: float | None) -> None:
        """Call `SAMPLES_PER_SECOND` times a second, while the head is near its neutral pose."""
        gap = face.eye_openness or 0
        if (openness or 0) >= LEARN_ABOVE and gap >= LEAST_OPEN_GAP and not self._irises.are_faint:
            self._gap.add([gap])
            if face.iris_contrast is not None:
                self._contrast.add([face.iris_contrast])

    def _watch_blinks(self, t: float, ratio: float) -> None:
        start, depth = self._dip or (t, inf)
        if ratio < (0.85 if self._dip else 0.7):
            self._dip = start, min(depth, ratio)
            return
        if self._dip and t - start < 0.6:
            self._blink_depths.append(depth)
            if len(self._blink_depths) >= 5:
                # A low quantile, as many blinks are incomplete.
                deep = sorted(self._blink_depths)[len(self._blink_depths) // 4]
                self.shut_ratio = min(max(deep + HELD_SHUT_MARGIN, SHUT_RATIOS[0]), SHUT_RATIOS[1])
        self._dip = None

    def _doubt_shut_eyes(self, ratio: float, shut: bool) -> None:
        """Eyes that seem shut but keep blinking are open: another driver's, or behind glasses."""
        recent = self._while_shut
        if not shut:
            recent.clear()
            self._blinks_while_shut = 0
            return
        if len(recent) == recent.maxlen:
            # The last few samples may be the blink's own beginning.
            level = median(steady := list(recent)[:-3])
            if level > 0.35 and min(steady) > 0.8 * level and ratio < 0.5 * level:
                self._blinks_while_shut += 1
                recent.clear()
        recent.append(ratio)
        if self._blinks_while_shut == 3:
            self._forget()
            self._irises.can_be_seen = not self._irises.are_faint
