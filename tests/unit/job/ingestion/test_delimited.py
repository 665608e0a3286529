"""Tests the CSV and TSV reader."""

import gzip

import pytest

from job.ingestion.fields.extractor import TOO_FEW_FIELDS
from job.ingestion.fields.texts import INVALID_BYTES, REVIEW_NOT_TEXT
from job.ingestion.formats.delimited import TOO_MANY_FIELDS, UNTERMINATED_QUOTE
from job.ingestion.formats.header import ROW_ABOVE_HEADER
from shared.domain.errors import InvalidFileError
from tests.support.input_files import read_file

TABLE = "id,note,avis\n1,5,Très bien\n2,1,Déçue\n"


@pytest.mark.parametrize(
    "content",
    [
        TABLE.rstrip(),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", " | "),
        TABLE.replace(",", ", "),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("\n", "\n\n,,\n"),
        TABLE + "\x1a",
        TABLE + "Total,6,\n",
        "avis;note\nTrès bien;5\nDéçue;1\nTOTAL;6\n",
        TABLE.replace("Déçue", "\x1b[31mDéçue\x1b[0m"),
        "\n" * 200 + TABLE,
        "sep=;\n" + TABLE.replace(",", ";"),
        "Avis\n" + TABLE,
        "Avis, notes et commentaires; janvier\n\n" + TABLE,
        "Type,Avis,\nAvis,2,\nDate,04/01/2027,\n" + TABLE,
        "Avis;2\nmagasin;commentaire\nLyon;Très bien\nLille;Déçue\n",
        "Type;Avis\nnote;commentaire\n5;Très bien\n1;Déçue\n",
        '"Texte\nde l\'avis",note\nTrès bien,5\nDéçue,1\n',
        ",text,rating\n0,Très bien,5.0\n1,Déçue,1.0\n",
        "comment,type,status\nTrès bien,review,published\nDéçue,review,published\n",
        "id,note,avis\n1,5,Très bien\n\ufeffid,note,avis\n2,1,Déçue\n",
        '"id","avis"\n1,Très bien\n\ufeff"id","avis"\n2,Déçue\n',
        "avis,note,magasin\nTrès bien,5\nDéçue,1\n",
        ("\ufeff" + TABLE).encode("utf-16-be"),
        TABLE.encode("cp1252"),
        gzip.compress(gzip.compress(TABLE.encode())),
        gzip.compress(TABLE[:20].encode()) + gzip.compress(TABLE[20:].encode()),
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_reader_accepts_csv_variants(content):
    result = read_file(content)

    assert result.texts == ["Très bien", "Déçue"]
    assert len(result.rows) == 2


@pytest.mark.parametrize("text", ["Very helpful ♥", "☹", "💚\u200b💚", "Ça coûte 120€ tel quel"])
def test_reader_does_not_decode_utf8_as_cp1252(text):
    assert read_file(f"text\n{text}\n").texts == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_reader_detects_encoding_from_late_non_ascii_byte(encoding):
    content = "text\n" + ("Fine " * 200 + "\n") * 300 + "Déçue à 49 €\n"

    assert read_file(content.encode(encoding)).texts[-1] == "Déçue à 49 €"


def test_invalid_byte_rejects_only_its_row():
    result = read_file("text\nTrès bien\n".encode() + b"coup\xc3\n" + "Déçue\n".encode())

    assert result.texts == ["Très bien", "Déçue"]
    assert result.rejected == {3: INVALID_BYTES}


@pytest.mark.parametrize(
    "texts",
    [["Good, fast", "Bad, slow"], ["Bien; rapide", "Avis", "5", "a\tb"], ["Bien, 5 jours", "Nul"]],
)
def test_single_column_file_keeps_delimiters_in_text(texts):
    assert read_file("\n".join(["Commentaire", *texts])).texts == texts


def test_text_setting_locates_header_with_numeric_names():
    assert read_file("1,2,avis\n4,5,Bien\n", text="avis").texts == ["Bien"]


def test_title_row_is_not_selected_as_header():
    with pytest.raises(InvalidFileError, match=r'among "id", "note"; set input\.text'):
        read_file("Avis\nid,note\n1,5\n2,3\n")


def test_row_number_is_first_line_of_row():
    result = read_file('\nExport\n\nid,text\n1,"a\nb"\n\n2,c\n')

    assert [row.row for row in result.rows] == [5, 8]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("2,4,Bien, mais lent", TOO_MANY_FIELDS),
        ('2,4,"Bien', UNTERMINATED_QUOTE),
        ("la suite d'une phrase", TOO_FEW_FIELDS),
        ("la suite, et la fin", TOO_FEW_FIELDS),
        ("2,4,#NOM?", REVIEW_NOT_TEXT),
    ],
)
def test_malformed_row_rejects_only_itself(line, reason):
    result = read_file(f'id,note,avis\n1,5,a\n{line}\n3,1,b\n4,2,"c,\nd"\n5,3,e\n')

    assert result.texts == ["a", "b", "c,\nd", "e"]
    assert result.rejected == {3: reason}


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Trop cher\n2,Bien\n3,Un écran de 12"\n',
        'id,text\n1,"Trop cher\n\n2,Bien\n3,Un écran de 12"\n',
        'id,text\na1f,"Trop cher, vraiment\n77bc,Bien\n9e0,Un écran de 12"\n',
        'nom,note,text\nx,1,"Trop cher\ny,5,Bien\nz,3,Un écran de 12"\n',
        'text\tliked\n"Trop cher\t0\nBien\t1\nUn écran de 12"\t1\n',
    ],
)
def test_unbalanced_quotes_do_not_merge_rows(content):
    result = read_file(content)

    assert result.texts == ["Bien", 'Un écran de 12"']
    assert result.rejected == {2: UNTERMINATED_QUOTE}


def test_multiline_review_resembling_rows_is_not_split():
    text = "Défauts :\n1,5 kg de trop, dommage"

    assert read_file(f'id,note,text\n1,2,"{text}"\n').texts == [text]


@pytest.mark.parametrize("cell", [r'"Un vrai \"plus\" ici"', '"Un vrai "plus" ici"'])
def test_unescaped_quotes_are_kept_as_text(cell):
    assert read_file(f"id,text,note\n1,{cell},5\n").texts == ['Un vrai "plus" ici']


def test_trailing_backslash_does_not_join_rows():
    result = read_file('id,text\n1,"Un \\"plus\\"\nici"\n2,Bof :\\\n3,Bien\n')

    assert result.texts == ['Un "plus"\nici', "Bof :\\", "Bien"]


def test_data_rows_above_header_are_rejected():
    result = read_file("1,5,Bien\n2,1,Nul\nid,note,avis\n3,4,Bon\n")

    assert result.texts == ["Bon"]
    assert result.rejected == {1: ROW_ABOVE_HEADER, 2: ROW_ABOVE_HEADER}


def test_reader_fails_on_concatenated_files_with_different_columns():
    with pytest.raises(InvalidFileError, match="row 3 is a header with other columns"):
        read_file("id,avis,nom\n1,Bien,x\nid,nom,avis\n2,y,Nul\n")


@pytest.mark.parametrize("end", ['2,"Le colis est arr', "2,Le colis"])
def test_reader_fails_on_truncated_row(end):
    with pytest.raises(InvalidFileError, match=r"avis\.csv: truncated in the middle of line 3"):
        read_file(f"id,avis,note\n1,Bien,5\n{end}")


def test_missing_header_error_does_not_quote_data():
    with pytest.raises(InvalidFileError, match="no header") as error:
        read_file("1,someone@example.com,review,Bien\n2,other@example.com,review,Nul\n")

    assert "example.com" not in str(error.value)


def test_encoding_setting_overrides_detection():
    assert read_file("text\nΠολύ καλό\n".encode("cp1253"), encoding="cp1253").texts == ["Πολύ καλό"]


@pytest.mark.parametrize("text", ["£5 too much", "Déçue à 49 €"])
def test_few_non_ascii_bytes_are_cp1252(text):
    assert read_file(f"text\n{text}\n".encode("cp1252")).texts == [text]


def test_byte_that_cp1252_lacks_rejects_only_its_row():
    content = "text\nTrès déçue, à éviter\n".encode("cp1252") + b"Top\x9d\n" + b"Tr\xe8s bien\x85\n"
    result = read_file(content)

    assert result.texts == ["Très déçue, à éviter", "Très bien…"]
    assert result.rejected == {3: INVALID_BYTES}


def test_truncated_character_far_before_other_utf8_rejects_only_its_row():
    content = b"text\ncoup\xc3\n" + (b"Fine " * 200 + b"\n") * 300 + "Déçue\n".encode()
    result = read_file(content)

    assert result.texts[-1] == "Déçue"
    assert result.rejected == {2: INVALID_BYTES}
