import recordsmith
from tests.support import noise


def pairs(count=6, shape=(8, 6, 3), first=0):
    return ((noise(first + n, shape), ["cat", "dog"][n % 2]) for n in range(count))


def packed(samples, output="out/", **options):
    """Return the dataset, whose records are in the order of the samples."""
    recordsmith.pack(samples, output, shuffle=False, **options)
    return recordsmith.Dataset(output)


def plain(dataset):
    """Return all the images and targets as lists, which can be compared."""

    def values(part):
        if isinstance(part, dict):
            return {key: values(one) for key, one in part.items()}
        return (part.dtype.name, part.tolist()) if hasattr(part, "dtype") else part

    return [[*map(values, item)] for item in dataset]


def skipped(samples, **options):
    result = recordsmith.pack(samples, "out/", on_error="skip", **options)
    return {row.source: row.reason for row in result.skipped}
