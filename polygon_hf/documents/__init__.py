"""One module for each file format. Each takes a file's lines or bytes as a stream, and yields its prose."""

MAX_RECORD = 20_000_000  # characters in a JSON object, a row, a cue or a translation unit: several long books
