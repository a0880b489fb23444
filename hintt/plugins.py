"""Finding plugins among the installed packages' entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from hintt.errors import HinttError, UsageError

GROUPS = ("embedders", "diarizers", "recognizers", "transcribers", "llms")


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"hintt.{group}")}


def find(name: str, *groups: str) -> Any:
    """Import the class of the plugin called `name` in one of the groups."""
    points = {name: point for group in groups for name, point in installed(group).items()}
    if name not in points:
        known = ", ".join(sorted(points))
        raise UsageError(f"no plugin {name!r} among the {' and '.join(groups)}: {known}")
    try:
        return points[name].load()
    except HinttError:
        raise
    except Exception as error:  # Someone else's code can raise anything.
        package = dist.name if (dist := points[name].dist) else name
        raise HinttError(
            f"the {name} plugin cannot be imported ({type(error).__name__}: {error}); "
            f"reinstall {package} with its dependencies"
        ) from error
