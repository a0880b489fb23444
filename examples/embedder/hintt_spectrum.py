import numpy as np
from scipy.signal import spectrogram

from hintt.interfaces import Embedder, Floats, Thresholds
from hintt.settings import Options


class Spectrum(Embedder):
    """A voice as its average log spectrum. Crude, but it shows the interface."""

    rate = 8000
    shortest = 0.1
    thresholds = Thresholds(floor=0.05, noise=0.5)

    def __init__(self, options: Options) -> None:
        pass

    def embed(self, waves: Floats, masks: Floats | None = None) -> Floats:
        power = spectrogram(waves, nperseg=256)[2].mT
        frames = np.arange(power.shape[1])
        masks = np.ones((len(waves), 1, 1), np.float32) if masks is None else masks
        weights = masks[..., frames * masks.shape[-1] // len(frames)]
        with np.errstate(divide="ignore", invalid="ignore"):  # An empty mask gives NaN.
            levels = np.log(weights @ (power + 1e-10))
            return np.diff(levels)
