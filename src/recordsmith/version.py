from collections.abc import Iterable

__version__ = "0.3.0"


def installed_versions(packages: Iterable[str]) -> dict[str, str | None]:
    """Return the version of each package, or None for one that is not installed."""
    from importlib import metadata  # Slow to import, and most commands never ask.

    versions: dict[str, str | None] = {}
    for package in packages:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            versions[package] = None
    return versions
