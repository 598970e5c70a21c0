"""What HTML's elements and attributes mean to a translator."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their tags end a sentence. Any other element is part of the sentence round it.
BLOCKS = _names("""
    address article aside base blockquote body br button caption center col colgroup datalist dd details dialog div dl
    dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li
    link main menu meta nav noscript ol optgroup option p pre rp rt script section select style summary table tbody td
    template textarea tfoot th thead title tr ul
""")
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
# What they hold is not prose.
CODE = _names("code kbd math pre rp rt samp script style svg textarea tt var xmp")
# Each is one thing in a sentence, whatever it holds.
OBJECTS = _names("audio canvas embed iframe img input object picture video")
# An element with no end tag ends where one of these starts.
ENDED_BY = {
    "p": BLOCKS - _names("br button datalist link meta noscript rp rt script select style template textarea"),
    "li": _names("li"),
    "dt": _names("dt dd"),
    "dd": _names("dt dd"),
    "td": _names("td th tr tbody tfoot"),
    "th": _names("td th tr tbody tfoot"),
    "tr": _names("tr tbody tfoot"),
    "thead": _names("tbody tfoot"),
    "tbody": _names("tbody tfoot"),
    "option": _names("option optgroup"),
    "optgroup": _names("optgroup"),
    "rt": _names("rt rp"),
    "rp": _names("rt rp"),
    "head": _names("body"),
}
PROSE_ATTRIBUTES = _names("abbr alt aria-description aria-label aria-placeholder label placeholder summary title")
PROSE_METADATA = _names("description keywords og:description og:title twitter:description twitter:title")
BUTTONS = _names("button reset submit")
