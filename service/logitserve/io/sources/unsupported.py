"""Formats that are not read, so that each can be refused by its name."""

import re

SAVE = "save its rows as CSV or Parquet"
UNPACK = "unpack it first"
# The start of a file, what it is, and what to do.
SIGNATURES = (
    (rb"(?s).{8}DUCK\0*[^\0]?\0", "a DuckDB database", "export it with COPY ... TO 'rows.parquet'"),
    (rb"Obj\x01", "an Avro file", SAVE),
    (rb"FEA1.*\0", "a Feather file of version 1", "save it as version 2, or as Parquet"),
    (rb"PARE[\0-\x1f\x80-\xff]", "an encrypted Parquet file", "save a plain copy"),
    (rb"\x89HDF\r\n", "an HDF5 file", SAVE),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", SAVE),
    (rb"\x93NUMPY", "a NumPy .npy file", "save it with numpy.savez(path, X=X, y=y)"),
    (rb"\x80[\x02-\x05]", "a Python pickle", SAVE),
    (rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]", "an R data file (.rds or .RData)", SAVE),
    (rb"MATLAB \d\.\d MAT", "a MATLAB file", SAVE),
    (rb"%%MatrixMarket", "a Matrix Market file", "save it as LibSVM"),
    (rb"\$FL[23]@", "an SPSS file", SAVE),
    (rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0", "a Stata file", SAVE),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", SAVE),
    (rb"\0\x01\0\0Standard (Jet|ACE)", "an Access database", SAVE),
    (rb"PGDMP[\0-\x08]", "a PostgreSQL dump", "restore it, and query that"),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", UNPACK),
    (rb"\x1f\x9d", "compressed with compress (.Z)", UNPACK),
    (rb"\x5d\0\0", "compressed with LZMA", UNPACK),
    (rb"\xff\x06\0\0sNaPpY", "compressed with Snappy", UNPACK),
    (rb"%PDF-", "a PDF document", SAVE),
    (rb"\{\\rtf", "an RTF document", SAVE),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html\b|table\b)", "an HTML page", SAVE),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "an XML document", SAVE),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the file with git lfs pull"),
)
# A member that shows a zip archive to be a document.
DOCUMENTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers document",
}


def described(head: bytes) -> str | None:
    """What a file that starts so is, and what to do with it."""
    found = (f"{what}; {advice}" for start, what, advice in SIGNATURES if re.match(start, head))
    return next(found, None)
