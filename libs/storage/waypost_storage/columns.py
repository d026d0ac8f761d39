"""Column types for migrations."""

from sqlalchemy import BigInteger, Integer, Text

# Ids are opaque: they compare byte by byte in both databases, whatever the locale.
ID = Text().with_variant(Text(collation="C"), "postgresql")
# SQLite numbers rows only in a primary key of type INTEGER.
ROW_NUMBER = BigInteger().with_variant(Integer(), "sqlite")
