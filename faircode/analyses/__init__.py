"""The questions that an audit answers. Start at `base.py`; `every.py` lists them."""
