"""The text that a browser would show of some HTML."""

import html
import re

# Only HTML's own elements, so that `vector<int>` and `<ann@example.org>` stay.
INLINE = "a|abbr|b|big|cite|code|em|font|i|mark|s|small|span|strike|strong|sub|sup|tt|u|wbr"
BLOCKS = (
    "article|blockquote|body|br|button|center|dd|div|dl|dt|figure|footer|form|h[1-6]|head|header|"
    "hr|html|img|input|label|li|link|main|meta|nav|o:p|ol|p|pre|section|table|tbody|td|tfoot|th|"
    "thead|title|tr|ul"
)
ATTRIBUTES = r"(?:\s[^<>=]*=[^<>]*|\s*/?)>"
MARKUP = re.compile(
    rf"(?P<entity>&#?[0-9a-z]{{1,32}};)|(?P<inline></?(?:{INLINE}){ATTRIBUTES})"
    rf"|</?(?:{BLOCKS}){ATTRIBUTES}|<!doctype[^<>]*>|<!--.*?(?:-->|\Z)"
    rf"|<(?P<hidden>script|style){ATTRIBUTES}(?:(?!<(?P=hidden)).)*?</(?P=hidden)>",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


def without_markup(text: str) -> str:
    return MARKUP.sub(_shown, text) if "<" in text or "&" in text else text


def _shown(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match["entity"] else "" if match["inline"] else " "
