"""Failures that a user can act on. Each kind has its own exit code, for schedulers."""


class MlamError(Exception):
    """Shown as one message, without a traceback."""

    exit_code = 1


class SettingsError(MlamError):
    """An option or a setting is wrong."""

    exit_code = 2


class InputError(MlamError):
    """A file, table, column or model is missing or unusable."""

    exit_code = 3


class SetupError(MlamError):
    """Java, Spark, a jar, a server or the disk is not usable."""

    exit_code = 4


class CheckError(MlamError):
    """A run failed a check and was not published."""

    exit_code = 5


class ConflictError(MlamError):
    """Another run wrote the same rows first. Trying again is safe."""

    exit_code = 6
