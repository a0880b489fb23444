"""Failures that a user can put right. The command line prints them without a traceback."""

import errno

_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class HinttError(Exception):
    """Something that the user can fix; the message says what and how."""

    exit_status = 1


class InputError(HinttError):
    """One input is unusable. The other inputs carry on."""


class UsageError(HinttError):
    """An option or setting is wrong."""

    exit_status = 2


class GpuMemoryError(HinttError):
    """A smaller batch may fit."""


class BadReplyError(HinttError):
    """An LLM answered, but not usably. Asking again may help."""


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        reason = error.strerror + "; make room and run it again" * (error.errno in _FULL)
        return f"{error.filename}: {reason}" if error.filename else reason
    return str(error)
