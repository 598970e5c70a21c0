"""The HTTP API, which is LibreTranslate's, and its page."""

MAX_CHARACTERS = 200_000  # in the texts of one request
MAX_TEXTS = 10_000
MAX_REQUEST = 2_000_000  # bytes. A form spells one character in up to nine.
MAX_UPLOAD = 20_000_000  # bytes
MAX_ALTERNATIVES = 9
