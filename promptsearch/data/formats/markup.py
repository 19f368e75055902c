"""XML files."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from promptsearch.data.files import open_text
from promptsearch.errors import InputError, muting_warnings

_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*\?>")


def read_xml(path: Path) -> Element:
    """The bytes tell the encoding: an editor that changes it leaves the declaration as it was."""
    with muting_warnings(), open_text(path) as file:
        text = _DECLARATION.sub("", file.read())
    try:
        root: Element = ElementTree.fromstring(text.lstrip())
    except ParseError as error:
        raise InputError(f"{path}: not valid XML ({error}). Mend it.") from error
    except DefusedXmlException as error:
        raise InputError(f"{path} defines XML entities, which are not read. Write them out.") from error
    return root
