"""How an MTSCT is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    epochs: int = 130
    batch_size: int = 32
    learning_rate: float = 0.004
    weight_decay: float = 0.05
    muon_rate: float = 0.02  # for the hidden matrices; at 0 they too learn by AdamW
    pose_gain: float = 2.0  # at first; a glance moves its inputs far less than a flag does
    caution: float = 0.7  # added to straight's logit at the end: roads have more of it than clips
    fidget_share: float = 0.2  # synthetic clips that central training adds


RECIPES = {
    "fast": Recipe(),
    "paper": Recipe(
        epochs=150,
        learning_rate=0.006,
        weight_decay=0.0,
        muon_rate=0.0,
        pose_gain=1.0,
        caution=0.0,
        fidget_share=0.0,
    ),
}
