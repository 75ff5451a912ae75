"""Validated TOML and JSON documents, with errors that name the file and the key."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from foreglance.errors import InputError, did_you_mean, require_file

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_DOCUMENT_BYTES = 2**20


class Document(BaseModel):
    """Immutable, and strict about keys: a misspelt setting must not fall back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _beside_document(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    # Unlike Path's, this leaves the ~ of an unknown user for a "no such file" to name.
    return folder / os.path.expanduser(path)  # noqa: PTH111


RelativePath = Annotated[Path, AfterValidator(_beside_document)]
Schema = TypeVar("Schema", bound=BaseModel)


def read_toml(path: Path, schema: type[Schema], kind: str) -> Schema:
    require_file(path, kind, MAX_DOCUMENT_BYTES)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return schema.model_validate(table, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, schema)}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: a {kind} must be saved as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error


def read_json(path: Path, schema: type[Schema], kind: str) -> Schema:
    require_file(path, kind, MAX_DOCUMENT_BYTES)
    return parse_json(path.read_bytes(), schema, path, kind)


def parse_json(content: bytes, schema: type[Schema], name: object, kind: str) -> Schema:
    try:
        return schema.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"{name}: not a usable {kind}: {explain(error, schema)}") from error


def json_line(record: object) -> str:
    """A dataclass as a line of a JSON Lines file."""
    return json.dumps(vars(record)) + "\n"


def explain(error: ValidationError, schema: type[BaseModel]) -> str:
    # A misspelt key also makes the right one "missing", so unknown keys are named first.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key}{_hint(str(problem['loc'][-1]), schema)}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def _hint(unknown: str, schema: type[BaseModel]) -> str:
    if unknown in schema.model_fields:
        return f"; move {unknown} above the first [section]"
    known = _keys_of(schema)
    return "; it belongs in another section" if unknown in known else did_you_mean(unknown, known)


def _keys_of(annotation: Any) -> set[str]:
    fields = getattr(annotation, "model_fields", {})
    nested = [field.annotation for field in fields.values()] + list(get_args(annotation))
    return set(fields).union(*map(_keys_of, nested))
