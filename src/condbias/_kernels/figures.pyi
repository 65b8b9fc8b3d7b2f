COLUMN_NAMES: tuple[str, ...]
LIMIT: float
