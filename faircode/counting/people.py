"""Who is who, however a person's name or number is spelt."""

import narwhals as nw

from faircode.values import WHOLE_NUMBER


def person_key(values: nw.Expr) -> nw.Expr:
    """`value_key` as a query, for people, who are too many to bring into memory."""
    text = values.cast(nw.String).str.replace_all("[\\s\u00a0]+", " ").str.strip_chars()
    whole = text.str.contains(f"^{WHOLE_NUMBER}$")
    key = nw.when(whole).then(text.str.replace_all("[.,]00?$", "")).otherwise(text)
    return nw.when(~values.is_null() & (text != "")).then(key.str.to_lowercase())
