"""The units of pixel sizes and of time, under the many names that files give them."""

from unicodedata import normalize

PIXEL = "pixel"
METRES = {
    "pm": 1e-12,
    "Å": 1e-10,
    "nm": 1e-9,
    "µm": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "inch": 0.0254,
    "m": 1.0,
}

_SPELLINGS = {
    PIXEL: ("", "pixel", "px", "dimensionless"),
    "pm": ("picometer",),
    "Å": ("å", "angstrom", "\\u00c5"),
    "nm": ("nanometer",),
    "µm": ("μm", "um", "micron", "micrometer", "\\u00b5m"),  # ImageJ escapes what is not ASCII
    "mm": ("millimeter",),
    "cm": ("centimeter",),
    "inch": ("in", "inche"),
    "m": ("meter",),
    "ms": ("msec", "millisecond"),
    "s": ("sec", "second"),
    "min": ("minute",),
    "h": ("hr", "hour"),
}
_SYMBOLS = {name: symbol for symbol, names in _SPELLINGS.items() for name in names}


def unit_symbol(unit: object) -> str:
    """Return the usual symbol of a unit, or its own name if it is not a usual one."""
    name = str(unit or "").strip()
    plain = normalize("NFKC", name).lower().replace("metre", "meter")
    return _SYMBOLS.get(plain) or (len(plain) > 2 and _SYMBOLS.get(plain.removesuffix("s"))) or name


def in_unit(length: float, unit: str, wanted: str) -> tuple[float, str]:
    """Return a length in the unit wanted, or as it is if the two cannot be compared."""
    if unit != wanted and unit in METRES and wanted in METRES:
        return length * METRES[unit] / METRES[wanted], wanted
    return length, unit
