"""Digits as English words, and the names of what is counted."""

from functools import lru_cache

from num2words import num2words

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_MAX_UNGROUPED_DIGITS = 12  # more than these are an identifier rather than a quantity
_ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}


def _table(rows: str) -> dict[str, list[str]]:
    """Rows of `sign sign=name/name`, between semicolons."""
    pairs = (row.split("=") for row in rows.split(";"))
    return {s: " ".join(names.split()).split("/") for signs, names in pairs for s in signs.split()}


# One, many, and the same for hundredths
CURRENCIES = _table(
    """$=dollar/dollars/cent/cents; US$ USD=US dollar/US dollars/cent/cents;
    € EUR=euro/euros/cent/cents; £ GBP=pound/pounds/penny/pence; ¥ JPY=yen/yen; CNY=yuan/yuan;
    A$ AU$ AUD=Australian dollar/Australian dollars/cent/cents; R$ BRL=real/reais;
    C$ CA$ CAD=Canadian dollar/Canadian dollars/cent/cents; CHF=Swiss franc/Swiss francs;
    ₹ INR=rupee/rupees/paisa/paise; ₽=rouble/roubles/kopeck/kopecks; ₩=won/won; ₺=lira/lira;
    ₪=shekel/shekels; ₴=hryvnia/hryvnias; ₿=bitcoin/bitcoins; ¢=cent/cents"""
)
SCALES = _table("k K=thousand; m M mn MM=million; b B bn=billion; T tn=trillion")
# One, and many where that is not one with an s
UNITS = _table(
    """%=percent/percent; ‰=per mille/per mille; °=degree; °C ℃=degree Celsius/degrees Celsius;
    °F ℉=degree Fahrenheit/degrees Fahrenheit; °N=degree north/degrees north;
    °S=degree south/degrees south; °E=degree east/degrees east; °W=degree west/degrees west;
    km=kilometer; m=meter; cm=centimeter; mm=millimeter; µm μm=micrometer; nm=nanometer;
    mi=mile; yd yds=yard; ft=foot/feet; kg=kilogram; g=gram; mg=milligram; µg μg=microgram;
    lb lbs=pound; oz=ounce; L=liter; ml mL=milliliter; tsp=teaspoon; tbsp=tablespoon;
    h hr hrs=hour; min mins=minute; sec secs=second; ms=millisecond; µs μs=microsecond;
    mph=mile per hour/miles per hour; km/h kph=kilometer per hour/kilometers per hour;
    m/s=meter per second/meters per second; rpm=revolution per minute/revolutions per minute;
    Hz=hertz/hertz; kHz=kilohertz/kilohertz; MHz=megahertz/megahertz; GHz=gigahertz/gigahertz;
    kB KB=kilobyte; MB=megabyte; GB=gigabyte; TB=terabyte; MiB=mebibyte; GiB=gibibyte;
    Mbps=megabit per second/megabits per second; W=watt; kW=kilowatt; MW=megawatt; GW=gigawatt;
    kWh=kilowatt hour; V=volt; kV=kilovolt; mAh=milliamp hour; Ω=ohm; dB=decibel;
    kcal=kilocalorie; kPa=kilopascal"""
)


@lru_cache(maxsize=4096)
def cardinal(value: int) -> str:
    return str(num2words(value)).replace(",", "")


def ordinal(value: int) -> str:
    return str(num2words(value, to="ordinal")).replace(",", "")


def digits(written: str) -> str:
    return " ".join(_DIGITS[int(digit)] for digit in written if digit.isdecimal())


def number(written: str) -> str:
    """Of digits with any commas between groups, and any decimal point."""
    whole, _, decimals = written.partition(".")
    if not whole:
        words = ""
    elif whole.startswith("0") or ("," not in whole and len(whole) > _MAX_UNGROUPED_DIGITS):
        words = digits(whole)
    else:
        words = cardinal(int(whole.replace(",", "")))
    return f"{words} point {digits(decimals)}".lstrip() if decimals else words


def two_digits(value: int) -> str:
    """As they are said at the end of a year or a time."""
    return f"oh {cardinal(value)}" if value < 10 else cardinal(value)


def year(value: int) -> str:
    century, rest = divmod(value, 100)
    if value < 1000 or value % 1000 < 10:
        return cardinal(value)
    return f"{cardinal(century)} {two_digits(rest) if rest else 'hundred'}"


def plural(words: str) -> str:
    if words.endswith("y"):
        return words[:-1] + "ies"
    return words + ("es" if words.endswith("x") else "s")


def fraction(above: int, below: int) -> str:
    if below == 2:
        return f"{cardinal(above)} {'half' if above == 1 else 'halves'}"
    part = "quarter" if below == 4 else ordinal(below).removeprefix("one ")
    return f"{cardinal(above)} {part}{'s' * (above != 1)}"


def roman(numeral: str) -> int:
    values = [_ROMAN[letter] for letter in numeral.upper()]
    following = [*values[1:], 0]
    return sum(-a if a < b else a for a, b in zip(values, following, strict=True))
