import gzip
from pathlib import Path

import pytest

from modescope.engine.files import stream
from modescope.engine.files.cloud import read_cloud
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file

CASES = Path(__file__).parents[3] / "cases"
LEGACY_TEXTS = [
    ("cp1250", "město|Plzeň|České Budějovice"),
    ("cp1250", "város|Győr|Pécs"),
    ("cp1250", "długość|a|b"),
    ("cp1251", "місто|Київ|Львів"),
    ("cp1251", "вес|a|b"),
    ("cp1252", "ciudad|Málaga|Logroño"),
    ("cp1252", "by|Århus|Tromsø"),
    ("cp1252", "T °C|µS|é"),
    ("cp1253", "πόλη|Αθήνα|Πάτρα"),
    ("cp1254", "ağırlık|Çağrı|Gül"),
    ("cp1255", "עיר|ירושלים|חיפה"),
    ("cp1256", "مدينة|القاهرة|دبي"),
    ("cp874", "เมือง|กรุงเทพ|เชียงใหม่"),
    ("cp932", "都市|東京|大阪"),
    ("cp932", "データ|テスト|b"),
    ("cp1250", "name|Plzeň|b"),
    ("cp1252", "name|Bogotá|b"),
    ("cp932", "name|山田|佐藤"),
    ("cp949", "도시|서울|부산"),
    ("gb18030", "温度|a|b"),
    ("big5", "城市|臺北|高雄"),
    *(("cp1252", f"{word}|a|b") for word in ["µm", "°C", "é", "d (Å)", "µg/m³", "£", "€", "½", "Größe", "µmol"]),
]
WIDE_ENCODINGS = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def make_table(words, repeats=1):
    name, first, second = words.split("|")
    return f"{name},x,y\r\n" + f"{first},1.5,2.5\r\n{second},8.5,9.5\r\n" * repeats


def get_words(result):
    column = result.table.columns[0]
    return "|".join([column.name, column.get_text(0), column.get_text(1)])


@pytest.mark.parametrize(
    ("name", "expected", "encoding"),
    [
        ("enc_cp1250.csv", "miasto|Łódź|Poznań", "cp1250"),
        ("enc_cp1251.csv", "город|Москва|Казань", "cp1251"),
        ("enc_gbk.csv", "城市|北京|上海", "gb18030"),
        ("enc_utf16le_nobom.csv", "Stadt|Zürich|Köln", "utf-16-le"),
    ],
)
def test_saved_files_give_the_text_as_written(name, expected, encoding):
    result = read_file(CASES / name)
    assert (get_words(result), result.options.encoding) == (expected, encoding)


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(("encoding", "words"), LEGACY_TEXTS)
def test_legacy_encoding_is_detected_and_named(read_content, encoding, words, repeats):
    result = read_content(make_table(words, repeats).encode(encoding))
    assert get_words(result) == words
    assert f"({result.options.encoding})" in result.file_notes[-1]
    assert result.table.has_byte_order_mark


@pytest.mark.parametrize("unit", ["µm", "°C", "m²", "µg/m³", "‰"])
@pytest.mark.parametrize("template", ["Temperature [{}]", "area_{}", "x ({})"])
def test_unit_symbols_alone_are_read_as_windows_1252(read_content, template, unit):
    words = template.format(unit) + "|a|b"
    assert get_words(read_content(make_table(words, 100).encode("cp1252"))) == words


@pytest.mark.parametrize("byte_order_mark", ["", "\ufeff"])
@pytest.mark.parametrize("words", ["name|a|b", "µm|é|b", "name|Žilina|b", "都市|上海|Київ"])
@pytest.mark.parametrize("encoding", ["utf-8", *WIDE_ENCODINGS])
def test_unicode_encoding_is_detected_without_a_note(read_content, monkeypatch, encoding, words, byte_order_mark):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 7)
    result = read_content((byte_order_mark + make_table(words)).encode(encoding), missing=-999)
    assert (get_words(result), result.file_notes) == (words, ())
    assert result.table.has_byte_order_mark == (encoding != "utf-8" or bool(byte_order_mark))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
def test_first_non_ascii_byte_late_in_a_large_file_decides_the_encoding(read_content, encoding):
    content = make_table("name|a|b", 30_000) + "Москва,1,2"
    assert read_content(gzip.compress(content.encode(encoding), 1)).table.columns[0].get_text(60_000) == "Москва"


def test_one_encoding_applies_to_the_whole_file(read_content, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 100)
    # The bytes of the first name are also valid UTF-8.
    result = read_content((make_table("name|Ні|b", 50) + "Київ,1,2\nЛьвів,3,4\n").encode("cp1251"))
    assert [result.table.columns[0].get_text(row) for row in (0, 100)] == ["Ні", "Київ"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "вес,y\n1.5,2\n3.5,4\n"),
        ("a.arff", "@relation r\n@attribute вес real\n@attribute y real\n@data\n1.5,2\n3.5,4\n"),
        ("a.tab", "вес\ty\nc\tc\n\t\n1.5\t2\n3.5\t4\n"),
    ],
)
def test_encoding_option_applies_to_each_text_format(read_content, tmp_path, name, content):
    result = read_content(content.encode("koi8-r"), name, encoding="KOI8_R")
    assert (result.table.names[0], result.options.encoding, result.file_notes) == ("вес", "koi8-r", ())
    assert read_cloud(tmp_path / name, ["вес"], encoding="koi8-r").points.tolist() == [[1.5], [3.5]]


@pytest.mark.parametrize(
    ("saved_as", "read_as", "message"),
    [
        ("cp1251", "utf-8", "Line 2 is not valid in the encoding UTF-8"),
        ("utf-8", "ascii", "Line 2 is not valid in the encoding ascii"),
        ("utf-16", "cp1252", "not text in the encoding Western European"),
        ("utf-16-le", "utf-16-be", "not text in the encoding UTF-16-BE"),
        ("utf-16-le", "utf-16", "Line 1 is not valid in the encoding UTF-16"),
        ("utf-8", "utf-16-le", "not text in the encoding UTF-16-LE"),
    ],
)
def test_wrong_encoding_is_rejected(read_content, saved_as, read_as, message):
    with pytest.raises(ValueError, match=message):
        read_content(make_table("name|Москва|b").encode(saved_as), encoding=read_as)


@pytest.mark.parametrize("encoding", ["klingon", "", "base64", "rot13", "undefined", "idna", "a\0"])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(ValueError, match="Unknown encoding"):
        ReadOptions(encoding=encoding)


def test_concatenated_files_with_byte_order_marks_form_one_table(read_content):
    assert len(read_content(make_table("name|a|b").encode("utf-8-sig") * 2).table) == 4


@pytest.mark.parametrize("padding", [b"", b"\x1a", bytes(500)], ids=["none", "end of file", "nulls"])
def test_few_control_characters_do_not_make_a_file_binary(read_content, padding):
    result = read_content(make_table("µm|the first sample\x02|the second sample\0", 2).encode("cp1252") + padding)
    assert (result.table.names[0], len(result.get_dataset())) == ("µm", 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_table("name|Köln|b").encode("utf-8-sig") + "Genève,1,2\n".encode("cp1252"), "is not valid UTF-8"),
        ((make_table("name|Köln|b") + "Kö").encode()[:-1], "cut off"),
        (make_table("name|a|b").encode("utf-16")[:-3], "cut off"),
    ],
)
def test_invalid_bytes_in_unicode_text_are_reported(read_content, content, message):
    with pytest.raises(ValueError, match=message):
        read_content(content)
