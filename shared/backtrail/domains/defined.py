"""A user's own domain, from a TOML file. It reads as the general domain does, in its own words."""

import tomllib

import tomli_w
from pydantic import Field, ValidationError

from backtrail.domains.domain import Domain
from backtrail.domains.general.plugin import General
from backtrail.errors import InputError, first_cause
from backtrail.records.base import Record
from backtrail.records.options import Share


class _Definition(Record):
    name: str = Field(pattern=r"^[a-z][a-z0-9_-]{0,63}$")
    threshold: Share = General.threshold
    sections: tuple[str, ...] = ()
    prompts: dict[str, str] = {}


def defined_domain(text: str, shown: str) -> Domain:
    try:
        table = tomllib.loads(text)
        definition = _Definition.model_validate({key: table[key] for key in table.keys() & {*_Definition.model_fields}})
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise InputError(f"{shown}: {first_cause(error) if isinstance(error, ValidationError) else error}") from error
    domain = General(definition.sections)
    # What is not a key of the definition is wording, which refuses any that it does not know.
    wording = {key: value for key, value in table.items() if key not in _Definition.model_fields}
    own = {f"{name}.j2": template for name, template in definition.prompts.items()}
    domain.name, domain.threshold, domain.definition = definition.name, definition.threshold, text
    domain.prompts = (own | {"wording.toml": tomli_w.dumps(wording)}, *General.prompts)
    return domain
