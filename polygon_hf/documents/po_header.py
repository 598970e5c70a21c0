"""The header of a gettext catalogue: its language, its encoding and its plural forms."""

import gettext
import re

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from polygon_hf.documents.job import Job
from polygon_hf.errors import PolygonError

_PLURALS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")


class Header:
    def __init__(self, text: str, job: Job) -> None:
        self.text, self.job = text, job
        language = self._field("Language").partition("@")[0]
        self.is_named = bool(language) and job.is_target(language)
        self.is_in_source = bool(language) and job.is_source(language) and not self.is_named
        if language not in ("", "LANGUAGE") and not (self.is_named or self.is_in_source):
            raise PolygonError(f"{job.name} is a catalogue for {language}, not {job.target}. Start from its template.")
        self.plurals = self._field("Plural-Forms")
        if self.is_in_source or not _PLURALS.match(self.plurals):
            self.plurals = self._usual_plurals()

    def _field(self, name: str) -> str:
        found = re.search(rf"^{name}:(.*)", self.text, re.MULTILINE)
        return found[1].strip() if found else ""

    def _usual_plurals(self) -> str:
        try:
            return get_plural(self.job.base_code(self.job.target)).plural_forms
        except (UnknownLocaleError, ValueError):
            return get_plural("en").plural_forms

    def singular_forms(self) -> list[bool]:
        """For each plural form, whether it is the one for 1. A language with one form has none such."""
        plurals = _PLURALS.match(self.plurals)
        assert plurals
        try:
            one = gettext.c2py(plurals[2])(1)
        except (ValueError, ArithmeticError):
            raise PolygonError(f"{self.job.name}: the Plural-Forms of its header cannot be read.") from None
        return [form == one and plurals[1] != "1" for form in range(int(plurals[1]))]

    def rewritten(self, has_plurals: bool) -> str:
        values = {"Content-Type": "text/plain; charset=UTF-8"}
        if not self.is_named:
            values["Language"] = self.job.target.replace("-", "_")
        if has_plurals or self._field("Plural-Forms"):
            values["Plural-Forms"] = self.plurals
        lines = self.text.splitlines()
        for name, value in values.items():
            place = next((i for i, line in enumerate(lines) if line.startswith(f"{name}:")), len(lines))
            if self._field(name).lower() != value.lower():
                lines[place : place + 1] = [f"{name}: {value}"]
        return "".join(line + "\n" for line in lines)
