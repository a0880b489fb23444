"""Failures that a user can put right. The command line prints them without a traceback."""


class HinttError(Exception):
    """Something that the user can fix; the message says what and how."""

    exit_status = 1


class InputError(HinttError):
    """One input is unusable. The other inputs carry on."""


class UsageError(HinttError):
    """An option or setting is wrong."""

    exit_status = 2


class BadReplyError(HinttError):
    """An LLM answered, but not usably. Asking again may help."""


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
