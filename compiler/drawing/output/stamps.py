"""A comment with a checksum, by which foppl knows a picture of its own that nobody has edited."""

import re
import struct
import zlib

_STAMP = re.compile(rb"drawn by foppl, checksum [0-9a-f]{8}")
_PNG_END = b"\0\0\0\0IEND"


def stamped(picture: bytes, format: str) -> bytes:
    picture = _unix_lines(picture, format)
    comment = _comment(b"drawn by foppl, checksum %08x" % zlib.crc32(picture), format)
    # Readers look for these at the very end of the file.
    ending = {"png": _PNG_END, "pdf": b"startxref"}.get(format)
    at = picture.rindex(ending) if ending else len(picture)
    return picture[:at] + comment + picture[at:]


def is_stamped(content: bytes, format: str) -> bool:
    content = _unix_lines(content, format)
    return any(
        stamp.endswith(b"%08x" % zlib.crc32(content.replace(_comment(stamp, format), b"")))
        for stamp in _STAMP.findall(content)[-1:]
    )


def _unix_lines(content: bytes, format: str) -> bytes:
    return content.replace(b"\r\n", b"\n") if format in ("svg", "dot") else content


def _comment(text: bytes, format: str) -> bytes:
    if format == "png":
        chunk = b"tEXtComment\0" + text
        return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return {"svg": b"<!-- %s -->\n", "dot": b"// %s\n", "pdf": b"%% %s\n"}[format] % text
