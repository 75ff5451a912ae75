"""Varies pictures as drivers, cars and cameras vary, so that only posture predicts the label."""

import cv2
import numpy as np

from driver_models.datasets.images import ImageSet, Indices, Pixels

# The share of pictures that get each change. None is mirrored: left and right are classes.
SPLICED, ERASED, GREY = 0.5, 0.5, 0.25
TURN_DEG, ZOOM, SHIFT, TINT, GAMMA = 7.0, 0.12, 0.05, 0.1, 0.3  # standard deviations
_LEVELS = np.linspace(0, 1, 256)


class Augmenter:
    def __init__(self, images: ImageSet, random: np.random.Generator, strength: float = 1) -> None:
        """`strength` scales every share and spread but that of grey pictures."""
        self._images, self._random, self._strength = images, random, strength
        self._of_class = [np.flatnonzero(images.labels == k) for k in range(len(images.classes))]
        self._height, self._width = images.pixels.shape[1:3]

    def __call__(self, chosen: Indices) -> Pixels:
        return np.stack([self._varied(index) for index in chosen])

    def _varied(self, index: int) -> Pixels:
        random, picture, strength = self._random, self._moved(index), self._strength
        if random.random() < SPLICED * strength:
            # One driver's head with another's hands: the pair says the class, and no one person.
            other = self._moved(random.choice(self._of_class[self._images.labels[index]]))
            seam = int(random.uniform(0.3, 0.7) * self._width)
            side = slice(seam) if random.random() < 0.5 else slice(seam, None)
            picture[:, side] = other[:, side]
        if random.random() < ERASED * strength:
            tall, wide = (random.uniform(0.1, 0.37, 2) * self._width).astype(int)
            top, left = random.integers((self._height - tall, self._width - wide))
            picture[top : top + tall, left : left + wide] = random.integers(256, size=3)
        colour = 0 if random.random() < GREY else random.uniform(0.5, 1.5)
        tint = np.exp(random.normal(0, TINT * strength, (3, 1))) if colour else 1  # as infrared
        recoloured = cv2.transform(picture, (colour * np.eye(3) + (1 - colour) / 3) * tint)
        curve = 255 * _LEVELS ** np.exp(random.normal(0, GAMMA * strength))
        return np.asarray(cv2.LUT(recoloured, curve.astype(np.uint8)))

    def _moved(self, index: int) -> Pixels:
        random, size, strength = self._random, (self._width, self._height), self._strength
        turn = strength * random.normal(0, TURN_DEG)
        zoom = np.exp(strength * random.normal(ZOOM / 3, ZOOM))
        matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), turn, zoom)
        matrix[:, 2] = matrix[:, 2] + random.normal(0, SHIFT * strength * self._width, 2)
        picture = self._images.pixels[index]
        return np.asarray(cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REFLECT))
