"""Loads datasets as `tf.data` input. This needs the extra `tensorflow`."""

from recordsmith.errors import MachineError, missing_extra


class _NoTensorFlow(MachineError, ImportError):
    """An error that callers can catch as an `ImportError`, as for any optional package."""


try:
    from recordsmith.tf.augment import Brightness, Contrast, Flip, RandomCrop
    from recordsmith.tf.cropping import RandomResizedCrop
    from recordsmith.tf.loader import load
    from recordsmith.tf.serving import load_image
except ImportError as error:
    if "tensorflow" not in f"{error.name} {error}".lower():
        raise
    raise _NoTensorFlow(*missing_extra("tensorflow", "reading with TensorFlow").args) from error

__all__ = [
    "Brightness",
    "Contrast",
    "Flip",
    "RandomCrop",
    "RandomResizedCrop",
    "load",
    "load_image",
]
