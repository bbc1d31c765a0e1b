"""Windows saves text in the code page of its language, which a corpus's direction gives away."""

from collections.abc import Iterable

from graftmt.languages import matching_tags

_WESTERN = "cp1252"
_LANGUAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq sr-Latn",
    "cp1251": "be bg mk ru sr uk",
    "cp1253": "el",
    "cp1254": "az tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "gbk": "zh",
    "cp949": "ko",
    "cp950": "zh-Hant",
    _WESTERN: "af ca da de en es eu fi fr ga gl id is it ms nb nl nn pt sv sw",
}


def code_page(languages: Iterable[str]) -> str | None:
    """The one that text in all these languages would be saved in, if there is just one."""
    pages = {
        next((page for page, tags in _LANGUAGES.items() if matching_tags(tag, tags.split())), None)
        for tag in languages
    }
    pages = pages - {_WESTERN} or pages  # The others hold English too, and most hold German.
    return pages.pop() if len(pages) == 1 else None
