"""What `--json` prints."""


def print_json(value: object) -> None:
    """Strict JSON: a metric that is undefined is null, not NaN."""
    from pydantic_core import to_json, to_jsonable_python

    print(to_json(to_jsonable_python(value), indent=2, inf_nan_mode="null").decode())
