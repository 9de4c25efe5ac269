"""Hashing, splitting, cutting and encoding strings."""

import base64

from harness import array, case, const, i32, i64, rand, special, string, u8, unknown

EVERY_LENGTH = array([rand(n, u8, 0, 256).tobytes() for n in [*range(200), 256, 1000]], string)
for texts in (EVERY_LENGTH, rand((2, 0), string), "a", rand(9000, string)):
    for buckets in (10, 2**63 - 1):
        case("StringToHashBucket", texts, num_buckets=buckets)
        case("StringToHashBucketFast", texts, num_buckets=buckets)
        case("StringToHashBucketStrong", texts, num_buckets=buckets, key=[-3, 2**62 + 5])
case("StringToHashBucketStrong", "a", num_buckets=2, key=[1], fails=True)
case("StringToHashBucketFast", "a", num_buckets=0, fails=True)

LINES = ["", " ", "a", " a  b\tc\n", "a,b;,c,", ",", "a<>b<><>c<", "<>", "é \0 x\v\f\ry ", "a b"]
for separator in ("", " ", ",", ",;", "<>", "\0", "é"):
    for skip in (False, True):
        case("StringSplit", LINES, separator, skip_empty=skip)
    for most in (-1, 0, 1, 2):
        case("StringSplitV2", LINES, separator, maxsplit=most)
for op in ("StringSplit", "StringSplitV2"):
    case(op, rand(0, string), " ", feed="all")
    case(op, "a b", " ", fails=True)
    case(op, ["a b"], [" "], fails=True)


def grams(tokens, splits, widths, pad, short=False, **more):
    pads = {"left_pad": "<", "right_pad": ">>", "pad_width": pad}
    attrs = {"separator": "|", "ngram_widths": widths, "preserve_short_sequences": short}
    case("StringNGrams", tokens, splits, **pads, **attrs, **more)


TOKENS = ["a", "b", "", "d" * 30, "e", "f", "g"]
for widths in ([1], [2, 3], [5], [9, 1], []):
    for pad in (-1, 0, 1, 3):
        grams(TOKENS, array([0, 4, 4, 5, 7], i64), widths, pad)
        grams(TOKENS, [0, 4, 4, 5, 7], widths, pad, True, fails=pad < 0 and not widths)
grams(rand(0, string), [0, 0], [2], -1, feed="all")
grams(TOKENS, array([], i32), [2], 0)
for splits in ([1, 7], [0, 6], [0, 8], [0, 5, 3, 7], [[0, 7]]):
    grams(TOKENS, splits, [2], 0, fails=True)
grams(TOKENS, [0, 7], [0], 0, fails=True)
grams([TOKENS], [0, 7], [1], 0, fails=True)

for texts in (LINES, special(string), " x ", rand((0, 2), string)):
    case("StringStrip", texts)

WORDS = ["héllo wörld", "abcd", "日本語です", b"\x80a\xe2\x82bc\xff"]
for unit in ("BYTE", "UTF8_CHAR"):
    for position in (0, 1, 4, -1, -4):
        for length in (0, 2, 100):
            case("Substr", WORDS, position, length, unit=unit)
    case("Substr", WORDS, array(1, i64), array(-1, i64), unit=unit, feed="all")
    case("Substr", WORDS, -2, -1, unit=unit, fails=unit != "BYTE")
    case("Substr", WORDS, [0, 1, 2, -3], [3, 2, 1, 2], unit=unit)
    case("Substr", WORDS, [[0], [2]], [[1], [3]], unit=unit)
    case("Substr", "abcdef", [0, 3], [2, 2], unit=unit)
    case("Substr", rand((0, 2), string), 5, 1, unit=unit)
    for position in (5, -5, -(2**31)):
        case("Substr", "abcd", position, 1, unit=unit, fails=True)
case("Substr", WORDS, [0, 1], [1, 1], fails=True)
case("Substr", WORDS, [0], 1, fails=True)

for pad in (False, True):
    case("EncodeBase64", EVERY_LENGTH, pad=pad)
PADDED = [base64.urlsafe_b64encode(text) for text in EVERY_LENGTH]
case("DecodeBase64", PADDED)
case("DecodeBase64", [[text.rstrip(b"=") for text in PADDED]])
case("DecodeBase64", "QR")
for text in ("A", "AAAAA", "A===", "====", "AA=", "AA=A", "AA==AAAA", "a+b/", "AA A", b"AA\xffA"):
    case("DecodeBase64", array(text, string), fails=True)

# Builds differ in their version of Unicode, so this leaves out the letters that gained a case
# after version 13.
NEWER = {0x2C2F, 0x2C5F, *range(0xA7C0, 0xA7E0), *range(0x10570, 0x105C0), 0x19B, 0x264}
POINTS = [*range(1, 0x3000), *range(0xA600, 0xAC00), *range(0xFB00, 0x10D00)]
POINTS += [*range(0x11880, 0x11900), *range(0x16E00, 0x16E80), *range(0x1E900, 0x1E980)]
KNOWN = [chr(point) for point in POINTS if point not in NEWER and not 0x1C89 <= point <= 0x1C8A]
LETTERS = ["".join(KNOWN[at : at + 64]) for at in range(0, len(KNOWN), 64)]
SIGMAS = ["Σ", "ΟΔΟΣ", "ΟΔΟΣ ΟΣΟ", "Α.Σ", "ΑΣ.Α", "ΑΣ'", "Α\u0301Σ\u0301", "1Σ", "ΣΣ", "ⅠΣ", "ªΣ"]
MALFORMED = [b"A\x80b", b"\xc3", b"\xc0\xafZ", b"\xe0\x80\x80", b"\xe2\x82A", b"\xed\xa0\x80"]
MALFORMED += [b"\xf0\x9f\x98", b"\xf0\x9fA\x80", b"\xf4\x90\x80\x80", b"\xf8\x88", b"A\xce\xa3\x80"]
for op in ("StringLower", "StringUpper"):
    for encoding in ("", "utf-8"):
        for texts in (LETTERS, SIGMAS, MALFORMED, ["@AZ[`az{", "", "aB\0cD", "é\0É"], "Mixed"):
            case(op, texts, encoding=encoding)
    case(op, "a", encoding="UTF-8", fails=True)

GOOD = ["", "a\tb\x1f \x7f", "é€😀", "\ufeff\ufffd\uffff", "\0"]
for errors in ("replace", "ignore", "strict"):
    for controls in (False, True):
        how = {"errors": errors, "replace_control_characters": controls, "input_encoding": "UTF-8"}
        strict = errors == "strict"
        case("UnicodeDecode", GOOD, **how)
        case("UnicodeDecodeWithOffsets", GOOD, **how)
        case("UnicodeDecodeWithOffsets", MALFORMED, **how, replacement_char=63, fails=strict)
        for output in ("UTF-8", "UTF-16-BE", "UTF-32-BE"):
            case("UnicodeTranscode", GOOD, **how, output_encoding=output, fails=strict and controls)
            case("UnicodeTranscode", MALFORMED, **how, output_encoding=output, fails=strict)
for charset in ("utf8", "UTF-16-BE", "UTF-16LE", "UTF-16", "UTF-32-BE", "Shift_JIS", "ISO-8859-1"):
    texts = [text.encode(charset, "ignore") for text in ("aé日本😀", "", "ｶﾅ x")]
    texts += [texts[0][:-1], b"\xd8\x00\x00a", b"\xff\xff\xff\xff\x81"]
    case("UnicodeDecodeWithOffsets", texts, input_encoding=charset)
    case("UnicodeTranscode", [texts], input_encoding=charset, output_encoding="UTF-8")
case("UnicodeDecode", [["ab", "é"]], input_encoding="UTF-8", Tsplits=i32, feed="all")
case("UnicodeDecode", rand(0, string), input_encoding="UTF-8")
case("UnicodeDecode", "a", input_encoding="no such", fails=True)
case("UnicodeDecode", "a", input_encoding="UTF-8", replacement_char=0x110000, fails=True)
case("UnicodeTranscode", "a", input_encoding="no such", output_encoding="UTF-8", fails=True)

for output in ("UTF-8", "UTF-16-BE", "UTF-32-BE"):
    for errors in ("replace", "ignore", "strict"):
        how = {"output_encoding": output, "errors": errors}
        case("UnicodeEncode", [0, 97, 233, 0x20AC, 0x1F600], array([0, 2, 2, 5], i64), **how)
        for odd in (-1, 0x110000, 0xD800, 0xFFFE, 0xFDD0, 0x10FFFF):
            refused = errors == "strict"
            case("UnicodeEncode", [97, odd, 98], [0, 3], **how, replacement_char=63, fails=refused)
case("UnicodeEncode", unknown([97]), const([0, 1]), output_encoding="UTF-8")
case("UnicodeEncode", array([], i32), [0], output_encoding="UTF-8")
for splits in (array([], i32), [1, 2], [0, 1], [0, 3, 2], [0, -1, 2], [[0, 2]]):
    case("UnicodeEncode", [97, 98], splits, output_encoding="UTF-8", fails=True)

case("UnicodeScript", [[0, 97, 0x3B1, 0x416, 0x5D0, 0x301], [0x4E00, 0x3042, 0x378, -1, 2**21, 49]])
case("UnicodeScript", array([], i32))

case("UnsortedSegmentJoin", [["a", "b"], ["c", "d"], ["", "f"]], [1, 0, 1], const(3), separator="-")
case("UnsortedSegmentJoin", [["", "b"], ["c", ""]], array([[0, 1], [0, 1]], i64), 2, separator="-")
case("UnsortedSegmentJoin", rand(50, string), rand(50, i32, 0, 4), array(4, i64), separator=", ")
case("UnsortedSegmentJoin", rand((0, 2), string), array([], i32), 2)
for ids, count in (([0, 2], 2), ([0, -1], 2), ([0], 2), ([0, 0], -1), ([0, 0], [1, 1]), ([[0]], 1)):
    case("UnsortedSegmentJoin", ["a", "b"], ids, count, fails=True)
