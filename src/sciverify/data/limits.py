"""Sizes past which input is refused. They lie well above real use; docs/formats.md lists them."""

MAX_FILES = 1_000_000
MAX_FOLDER_DEPTH = 32
MAX_HEADER_BYTES = 16 << 20
MAX_TEXT_BYTES = 2 << 30
MAX_BOXES = 4_000_000
MAX_FIELDS = 100_000
MAX_LEVEL = 40
EXACT_INTEGERS = 2**53  # a float holds every whole number up to this
# Into how many pieces the edges of a field's blocks may cut one another. Regular tilings are not cut at all.
SPARE_PIECES, PIECES_PER_BOX = 1 << 16, 64

# What a candidate may make us parse, and how many files it may have: a multiple of the reference, and some to spare.
GROWTH, SPARE_BYTES, LEAST_FILE_BYTES = 16, 4 << 20, 1024
DEAR_COST = 4  # tables, logs and documents can take this much longer for each byte, so they get less to spare
SPARE_FILES, BYTES_PER_FILE = 10_000, 4096

# What a worker process may use on one case: a fixed part, and a part that grows with the reference's files.
WORKER_SECONDS, WORKER_BYTES_PER_SECOND = 20, 1 << 20
WORKER_BYTES, WORKER_BYTES_PER_BYTE = 1 << 30, 8
