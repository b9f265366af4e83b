"""All that a reader plug-in needs. These names stay; the modules behind them may move."""

from sciverify.data.access import claim, open_binary
from sciverify.data.boxes import cropped, sliceable
from sciverify.data.errors import TaskError
from sciverify.data.field import Field, Printed, Role
from sciverify.data.layout import Layout
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.data.sources import InFile, joined
from sciverify.readers.files import File
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.registry import Reader
from sciverify.readers.text import read_text

__all__ = [
    "Entry",
    "Field",
    "File",
    "Frame",
    "InFile",
    "Layout",
    "Printed",
    "Reader",
    "Role",
    "Run",
    "Series",
    "TaskError",
    "claim",
    "cropped",
    "joined",
    "open_binary",
    "parse_numbers",
    "read_text",
    "sliceable",
]
