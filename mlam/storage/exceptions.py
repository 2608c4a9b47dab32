"""Translation of Spark, Delta and OS exceptions into MlamError, and redaction of credentials."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlam import errors
from mlam.errors import CheckError, ConflictError, InputError, MlamError, SetupError

# A secret key may itself contain a slash, so the password extends to the last @.
_USER_INFO = re.compile(r"(?<=://)(?:[^\s/:@'\"`]*:[^\s'\"`]*|[^\s/@'\"`]+)@")
_AZURE_SCHEME = re.compile(r"(?:abfss?|wasbs?)://$")
_SECRET_PARAMETER = re.compile(
    r"([?&;][\w.-]*(?:sig|signature|token|secret|password|pwd|key|credential)[\w.-]*=)[^\s&;'\"`]+",
    re.IGNORECASE,
)
# A worker's exception reaches the driver only as a formatted traceback, which ends in its type.
_TRACEBACK_END = re.compile(r"(?s).*^  File \"[^\n]*\n(?: [^\n]*\n)*([\w.]+): ?(.*)", re.MULTILINE)
_MAX_DETAIL_LENGTH = 600
_CONFLICT = (ConflictError, "Another job changed the table first. Retrying is safe.")
_CONSTRAINT = (CheckError, "The rows violate a constraint of the table, so none was written: {}")

# Python or Java class names, in order of precedence, with the error that each becomes.
_TRANSLATIONS: dict[str, tuple[type[MlamError], str]] = {
    "java.lang.OutOfMemoryError": (
        SetupError,
        "Spark ran out of memory. Raise spark.driver.memory or spark.executor.memory.",
    ),
    "java.lang.ClassNotFoundException": (
        SetupError,
        "Spark lacks a jar: {}. For Delta, submit with --properties-file conf/spark.conf.",
    ),
    "java.util.ConcurrentModificationException": _CONFLICT,
    "CommitFailedError": _CONFLICT,
    "org.apache.spark.sql.delta.schema.InvariantViolationException": _CONSTRAINT,
    "java.io.IOException": (SetupError, "Cannot read or write: {}"),
    "AnalysisException": (InputError, "{}"),
    "java.lang.ArithmeticException": (InputError, "{}"),
    "java.lang.NumberFormatException": (InputError, "{}"),
    "java.time.DateTimeException": (InputError, "{}"),
    "SparkRuntimeException": (InputError, "{}"),
    "java.lang.Throwable": (SetupError, "Spark failed: {}"),
    "Py4JError": (SetupError, "Spark failed: {}"),
    "ConnectionError": (SetupError, "A connection failed: {}"),
    "DeltaError": (SetupError, "Cannot read or write: {}"),
    "OSError": (SetupError, "Cannot read or write: {}"),
}


def redact(text: object) -> str:
    """Return `text` without the passwords, tokens and signatures of any URI in it."""

    def mask_user_info(match: re.Match[str]) -> str:
        is_container = ":" not in match[0] and _AZURE_SCHEME.search(match.string[: match.start()])
        return match[0] if is_container else "***@"

    return _SECRET_PARAMETER.sub(r"\1***", _USER_INFO.sub(mask_user_info, str(text)))


def translate_exception(error: BaseException) -> MlamError | None:
    """Return the MlamError for `error`, chosen by its type and its causes', or None for a bug."""
    if isinstance(error, MlamError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return SetupError("The disk is full. Free some space and run again.")
    messages = get_messages_by_type(error)
    if worker_traceback := messages.get("org.apache.spark.api.python.PythonException"):
        return _translate_worker_exception(worker_traceback)
    # delta-spark rebuilds its conflict exceptions in Python, with no common base class.
    if type(error).__module__.startswith("delta.exceptions"):
        return ConflictError(_CONFLICT[1])
    for class_name, (error_class, template) in _TRANSLATIONS.items():
        if class_name in messages:
            detail = " ".join(redact(messages[class_name]).split())[:_MAX_DETAIL_LENGTH]
            return error_class(template.format(detail))
    return None


@contextmanager
def translate_exceptions() -> Iterator[None]:
    """Raise known failures as MlamError, with the original as the cause. Also a decorator."""
    try:
        yield
    except Exception as error:
        translated = translate_exception(error)
        if translated is None or translated is error:
            raise
        raise translated from error


def get_messages_by_type(error: BaseException) -> dict[str, str]:
    """Map each class of `error` and of its Java causes, base classes included, to a message.

    Where several causes share a class, the innermost gives the message.
    """
    # pyspark keeps the Java exception in `_origin`, and py4j in `java_exception`.
    throwable: Any = getattr(error, "_origin", None) or getattr(error, "java_exception", None)
    message = (throwable.getMessage() or "") if throwable else str(error)
    messages = {python_class.__name__: message for python_class in type(error).__mro__}
    while throwable is not None:
        java_class, message = throwable.getClass(), throwable.getMessage() or throwable.toString()
        while java_class is not None:
            messages[java_class.getName()] = message
            java_class = java_class.getSuperclass()
        throwable = throwable.getCause()
    return messages


def _translate_worker_exception(traceback: str) -> MlamError | None:
    match = _TRACEBACK_END.match(traceback)
    class_name, message = match.groups() if match else ("", "")
    message = redact(message.strip().removesuffix(" SQLSTATE: 38000").strip())
    module, _, name = class_name.rpartition(".")
    if module == errors.__name__:
        return getattr(errors, name)(message)
    if class_name == "ModuleNotFoundError":
        return SetupError(
            f"A Spark worker failed: {message}. Point spark.pyspark.python at a Python "
            "environment that has mlam installed."
        )
    if class_name in ("OSError", "MemoryError", "PermissionError"):
        return SetupError(f"A Spark worker failed with {class_name}: {message}")
    return None
