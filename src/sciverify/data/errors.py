"""The exceptions that sciverify raises."""


class SciverifyError(Exception):
    """The root of every exception that sciverify raises on purpose."""


class TaskError(SciverifyError):
    """The task is set up wrongly: a bad reference, rubric, floor or argument. A bad candidate never raises it."""


class ReadError(SciverifyError):
    """A file is missing, malformed or cut short. The message names the file and the cause."""
