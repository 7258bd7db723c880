"""The kinds of value that an event's field can hold, and their limits."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

MAX_TEXT = 256
MAX_LIST = 256
MAX_NUMBER = 1e15

# The calendar is in the pattern, so times stay text until Arrow parses a whole column at once.
_YEAR = "(?:19[7-9][0-9]|[2-9][0-9]{3})"
_DAY = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_LEAP_YEAR = "(?:19(?:7[26]|8[048]|9[26])|[2-9][0-9](?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[3579][26])00)"
_HOUR_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
RFC3339 = (
    f"^(?:{_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)[Tt ]{_HOUR_MINUTE}:(?:[0-5][0-9]|60)"
    f"(?:\\.[0-9]{{1,30}})?(?:[Zz]|[+-]{_HOUR_MINUTE})$"
)


def _whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _flag_as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _one_as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(max_length=MAX_TEXT)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
NameOrNumber = Annotated[Name, BeforeValidator(_whole_number_as_text, json_schema_input_type=Name | int)]
TextOrNumber = Annotated[Text, BeforeValidator(_whole_number_as_text, json_schema_input_type=Text | int)]
TextOrFlag = Annotated[Text, BeforeValidator(_flag_as_text, json_schema_input_type=Text | bool)]
_List = Annotated[list[Text], Field(max_length=MAX_LIST)]
Texts = Annotated[_List, BeforeValidator(_one_as_list, json_schema_input_type=_List | Text)]
Number = Annotated[float, Field(ge=0, le=MAX_NUMBER, allow_inf_nan=False)]
Time = Annotated[str, Field(pattern=RFC3339, json_schema_extra={"format": "date-time"})]
Risk = Literal["low", "medium", "high", "critical"]
