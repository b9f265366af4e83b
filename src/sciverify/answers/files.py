"""Users' text files, with errors that name the file and the cause."""

import json
from pathlib import Path
from typing import Any

from sciverify.data.errors import ReadError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise ReadError(f"{path}: the file is larger than {max_bytes:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ReadError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise ReadError(f"{path}: the file is not UTF-8 text; save it as UTF-8")
    return text


def parse_json(text: str, place: str) -> Any:
    """JSON whose decimals stay as they were printed, since 0.90 says more than 0.9."""
    try:
        return json.loads(text, parse_float=str)
    except ValueError as error:
        raise ReadError(f"{place}: not valid JSON: {error}") from error
    except RecursionError as error:
        raise ReadError(f"{place}: the JSON is nested too deeply") from error
