"""Ways to write a key into a URL, which an application may or may not understand."""

import dataclasses
import random
import re
from urllib.parse import quote

from rig.visitor import Request

# Tab, line feed, vertical tab, form feed, return, NUL, a control, space, DEL, next line, no-break space, soft hyphen,
# a combining accent, em space, zero-width space, left-to-right mark, en dash, ideographic space, byte order mark.
UNSEEN = [*map(quote, "\t\n\v\f\r\0\x1f \x7f\x85\xa0\xad\u0301\u2003\u200b\u200e\u2013\u3000\ufeff"), "+", "%A0", "%FF"]
MARKS = [*"x;.,-_)'\"!*~:@&=$#?\\%", "%2B", "%3B", "%2E", "%23", "%3F", "%2F", "%5C", "%25", "%2520", "%2500", "%zz"]
SUFFIXES = [".json", ".html", ".php", ".a.b", ".0", ".9", "e0", "E+0", "L", "abc", "-slug", ";jsessionid=1", ";a=1;b=2",
            "[]", "%3Cb%3E", "&amp;", "%26amp;", "," + "x" * 300, "%20" * 100]
PREFIXES = ["0", "0" * 30, "0" * 300, "%2B0", "%3Cb%3E", "%20" * 100]


def encoded(text, escape="%"):
    return "".join(f"{escape}{byte:02x}" for byte in text.encode())


def digits_from(zero):
    return lambda key: quote(re.sub(r"\d", lambda digit: chr(zero + int(digit[0])), key))


# Each list has the alternatives for one part of a spelling, and starts with the plain one.
ANY_FORMS = [
    str, encoded, lambda key: encoded(key, "%25"), lambda key: encoded(key, "%2525"), lambda key: encoded(key, "%u00"),
    lambda key: encoded(key[0]) + key[1:], lambda key: encoded(key[0], "%25") + key[1:],
    lambda key: quote("".join(chr(ord(letter) + 0xfee0) for letter in key)),  # Full width.
    digits_from(0x660), digits_from(0x966), digits_from(0x1d7ce),
    *(lambda key, mark=mark: key[:2] + mark + key[2:] for mark in [*UNSEEN, *"_,.!\\;", "%5C", "%2F"]),
]
INTEGER_FORMS = [
    *ANY_FORMS,
    *(lambda key, form=form: form.format(int(key)) for form in [
        "0x{:x}", "0X{:X}", "%23{:x}", "0x000{:x}", "0x%20{:x}", "0{:o}", "0o{:o}", "0b{:b}", "{:,}", "{:e}", "{:E}",
        "{}0e-1", "{}00E-02", "{}.e0", "{}.00000000000000000001"]),
    lambda key: f"{key[0]}.{key[1:]}e{len(key) - 1}",
    lambda key: f".{key}e{len(key)}", lambda key: f"0.0{key}e%2B{len(key) + 1}",
    lambda key: f"{int(key) - 1}.99999999999999999999", lambda key: f"{int(key) - 1}.6",
    lambda key: str(int(key) + 2**32), lambda key: str(int(key) + 2**64),
]
TEXT_FORMS = [
    *ANY_FORMS, str.upper, str.title, lambda key: key.replace("e", "%C3%A9"), lambda key: key.replace("e", "%E9"),
    *(lambda key, mark=mark: key.replace("-", mark) for mark in ["--", "_", ".", "+", "%20", "%2F", "%C2%A0", "%2D"]),
]
BEFORE = ["", *UNSEEN, *MARKS, *PREFIXES]
AFTER = ["", *UNSEEN, *MARKS, *SUFFIXES]

# {decoy} is the key of another row, which exists.
PATHS = [
    "{folder}/{key}", "{folder}/{key}/", "{folder}/{key}//", "{folder}//{key}", "{folder}/./{key}", "{folder}/{key}/.",
    "{folder}/{key}/./", "{folder}/{key}/x/..", "{folder}/{decoy}/../{key}", "{folder}/{decoy}/%2e%2e/{key}",
    "{folder}/{decoy}/..;/{key}", "{folder}/{key}/../{decoy}", "{folder}/%2e/{key}", "{folder}%2F{key}",
    "{folder}%252F{key}", "{folder}\\{key}", "{folder}%5C{key}", "{folder}/{key}%2F", "{folder};a=1/{key}",
    "{folder}/;/{key}", "{folder}/;{decoy}/{key}", "{folder}/{key}/;", "{folder}/{key}/;a/", "{folder}/{key};{decoy}",
    "{folder}/{key};/../{decoy}", "{folder}/{decoy};{key}", "{folder}/{key}.{decoy}", "{folder}/{key}#/../{decoy}",
    "{folder}/{key}?", "{folder}/{key}?a=1;b=%", "{folder}/{key}?/../{decoy}", "{folder}/{key}/%20",
    "{folder}/%20/{key}", "{folder}%20/{key}", "{folder}.json/{key}", "{folder}/index.php/{key}",
    "{folder}/{key}/index.php", "{folder}/{key}index.php", "{FOLDER}/{key}", "{encoded_folder}/{key}",
    "{folder}/{key}/%0A", "{folder}/{key}/%2F", "{folder}/%2F{key}",
]
QUERIES = [
    "{page}?{name}={key}", "{page}/?{name}={key}", "{page}//?{name}={key}", "{page};a?{name}={key}",
    "{page}/;?{name}={key}", "{page}.json?{name}={key}", "{page}.?{name}={key}", "{page}.a.b?{name}={key}",
    "{page}%20?{name}={key}", "{page}%0A?{name}={key}", "{page}%2F?{name}={key}", "{page}/.?{name}={key}",
    "{page}/index.php?{name}={key}", "{PAGE}?{name}={key}", "{encoded_page}?{name}={key}", "{page}??{name}={key}",
    "{page}#?{name}={key}",
    *("{page}?" + query for query in [
        "&&{name}={key}&", "a=1;{name}={key}", "{name}={key}&a=1;b=2", "{name}={key}&a=%", "a=%zz&{name}={key}",
        "{name}={key}#&{name}={decoy}", "{name}={key};{name}={decoy}", "{name}={key},{decoy}", "{name}={decoy},{key}",
        "{name}={key}&{name}={key}", "{name}={decoy}&{name}={key}", "{name}={key}&{name}={decoy}",
        "{name}=&{name}={key}", "{name}={key}&{name}=", "{name}&{name}={key}", "{name}={key}&{name}",
        "{name}=x&{name}={key}", "{name}={key}&{name}=x", "{name}=new&{name}={key}", "{name}={key}&{name}=new",
        "{name}[]={key}", "{name}[0]={key}", "{name}[a][b]={key}", "{name}%5B%5D={key}", "{name}[]x={key}",
        "{name}[]={key}&{name}[]={decoy}", "{name}[]={decoy}&{name}={key}", "{name}={decoy}&{name}[]={key}",
        "{name}={key}&{name}[]={decoy}", "{NAME}={key}", "{NAME}={decoy}&{name}={key}", "{encoded_name}={key}",
        "+{name}={key}", "%20%20{name}={key}", "{name}+={key}", "{name}%00x={key}", "{dotted_name}={key}",
        "{spaced_name}={key}", "{bracketed_name}={key}", "{name}={decoy}&{dotted_name}={key}",
        "{name}={key}&{dotted_name}={decoy}", "{name}%3D{key}", "{name}=={key}", "a=1&" * 200 + "{name}={key}",
        "{name}={decoy}&" * 70 + "{name}={key}", "{name}={key}" + "&{name}={decoy}" * 70]),
]
FRONTS = ["", "/", "//", "/.", "/x/..", "/%2e", "/x/%2e%2e", "/x/..;", "/;", "/;a=1", "/%2F", "/%20", "/index.php",
          "/index.php/", "//index.php", "/./index.php", "/index.php/index.php", "/INDEX.PHP", "/index%2Ephp",
          "/%69ndex.php", "/indexXphp", "/index.php;a", "/index.phpx", "/x/index.php", "/x/../index.php",
          "/public/index.php", "/other.php", "/" * 100, "/." * 100, "http://shop.test"]
ROOTS = ["/", "/index.php", "/index.php%2F", "/%2F", "/%20"]
METHODS = ["GET", "HEAD"]


@dataclasses.dataclass(frozen=True)
class Place:
    """Where an application takes a key: after `path`, or in its `parameter`. `key` is that of the row `row`."""

    path: str
    parameter: str
    row: int
    key: str
    decoy: str

    @property
    def parts(self):
        forms = INTEGER_FORMS if self.key.isdigit() else TEXT_FORMS
        return [forms, BEFORE, AFTER, QUERIES if self.parameter else PATHS, FRONTS, ROOTS, METHODS]

    def absent_key(self, number):
        return str(900_000 + number) if self.key.isdigit() else f"absent-{number}-key"

    def request(self, spelling, key):
        form, before, after, shape, front, root, method = spelling
        path, name = self.path, self.parameter
        url = shape.format(
            key=before + form(key) + after, decoy=self.decoy, folder=path, page=path, FOLDER=path.upper(),
            PAGE=path.upper(), encoded_folder=path[:1] + encoded(path[1:]), encoded_page=path[:1] + encoded(path[1:]),
            name=name, NAME=name.upper(), encoded_name=encoded(name), dotted_name=name.replace("_", "."),
            spaced_name=name.replace("_", "+"), bracketed_name=name.replace("_", "["))
        return Request(front + root + url.removeprefix("/"), method)

    def single_spellings(self):
        """Those that differ from the plain one in one part."""
        plain = tuple(part[0] for part in self.parts)
        return [plain, *((*plain[:at], choice, *plain[at + 1:])
                         for at, part in enumerate(self.parts) for choice in part[1:])]


def combinations(spellings, count):
    """Each has the parts of several of these spellings, of which the first is the plain one."""
    dice = random.Random(1)
    parts = [list(dict.fromkeys(choices)) for choices in zip(*spellings)]
    return [tuple(dice.choice(part) if dice.random() < 0.6 else part[0] for part in parts) for _ in range(count)]
