"""Recognise a file whose format is not read, and tell the user how to convert it."""

import re
from pathlib import Path

from erasebench.errors import InputError

SUPPORTED_FORMATS = (
    "CSV, TSV, Parquet, JSON Lines, xlsx, .npz, .npy, .h5ad, safetensors, Stata, SAS, ARFF, or "
    "word vectors"
)


def pyreadstat_advice(function: str) -> str:
    """Return the advice to convert a file to Parquet with this function of pyreadstat."""
    return (
        "Convert it in Python, after `pip install pyreadstat`: import pyreadstat; "
        f"pyreadstat.{function}(path)[0].to_parquet('out.parquet')"
    )


_UNPACK = "Unpack it, or use gzip."
# In both tables, a pattern leads to the words that complete "The file is ...".
_DESCRIPTIONS_BY_FIRST_BYTES = {
    rb"BZh[1-9]1AY": f"compressed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ": f"compressed with xz. {_UNPACK}",
    rb"\(\xb5/\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"7z\xbc\xaf": f"compressed with 7-Zip. {_UNPACK}",
    rb'\x04"M\x18': f"compressed with LZ4. {_UNPACK}",
    rb"(?s)\d+ \d+\n.*[\x00-\x08]": (
        "in word2vec's binary format, which is not read. Convert it with gensim: "
        "KeyedVectors.load_word2vec_format(path, binary=True).save_word2vec_format(out)."
    ),
    rb"\$FL[23]@": f"an SPSS file, which is not read. {pyreadstat_advice('read_sav')}",
    rb"HEADER RECORD\*{7}LIB": (
        f"a SAS transport file, which is not read. {pyreadstat_advice('read_xport')}"
    ),
}
_DESCRIPTIONS_BY_SUFFIX = {
    r"\.zip": "a zip archive. Unpack it, and name the file in it.",
    r"\.por": f"a portable SPSS file, which is not read. {pyreadstat_advice('read_por')}",
    r"\.(rds|rda|rdata)": "R's own data file, which is not read. Load it in R, and use write.csv.",
    r"\.(pkl|pickle|pt|pth|joblib|bin|xls|ods|h5|feather|arrow|mat|sqlite)": (
        f"in a format that is not read. Save it as {SUPPORTED_FORMATS}."
    ),
}


def refuse_unsupported(path: Path, suffix: str, first_bytes: bytes) -> None:
    """Raise an InputError if a file's first bytes or suffix show a format that is not read."""
    for pattern_of_bytes, description in _DESCRIPTIONS_BY_FIRST_BYTES.items():
        if re.match(pattern_of_bytes, first_bytes):
            raise InputError(f"{path} is {description}")
    for pattern_of_suffix, description in _DESCRIPTIONS_BY_SUFFIX.items():
        if re.fullmatch(pattern_of_suffix, suffix):
            raise InputError(f"{path} is {description}")
