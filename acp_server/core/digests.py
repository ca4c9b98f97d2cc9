"""Writes a value as text for a stored digest, so that renaming its class keeps the digest."""


class Spelled:
    """Has the `repr` `Label(name=value, ...)`, which is what release 0.1.0 hashed.

    The label, the names and their order are a stored format: never change them. If a new field
    must count, pass it last, and only when it differs from its default.
    """

    def __init__(self, label: str, /, **fields: object) -> None:
        listed = ", ".join(f"{name}={value!r}" for name, value in fields.items())
        self._text = f"{label}({listed})"

    def __repr__(self) -> str:
        return self._text
