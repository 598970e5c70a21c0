"""One module for each file format.

For training, `read` takes a file's lines or bytes as a stream, and yields its prose. For translation, `rewrite` hands
each paragraph to a function, and returns the file with the answers in their places.
"""

MAX_RECORD = 20_000_000  # characters in a JSON object, a row, a cue or a translation unit: several long books
MAX_DOCUMENT = 50_000_000  # bytes of a document that is translated
MAX_MARKUP = 2_000_000  # tags in one. Each takes some hundred bytes of memory.
MAX_DEPTH = 128  # elements inside one another. Each takes up to five of Python's thousand stack frames.
