"""Which features the records of a pack get, beside the image and its label."""

from recordsmith.errors import UsageError
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import StoredSchema
from recordsmith.sources.source import Source


def stored_schema(source: Source) -> StoredSchema:
    kinds = {key: lists.kind for key, lists in source.features.items()}
    scalars = tuple(key for key, lists in source.features.items() if (lists.lengths <= 1).all())
    schema = StoredSchema(source.task, "recordsmith", source.target_names, kinds, scalars=scalars)
    if taken := [key for key in kinds if key in schema.own_kinds]:
        raise UsageError(
            f"--keep-columns: every record has a feature '{taken[0]}' of its own",
            advice="Rename the column in the table.",
        )
    return schema


def further_features(source: Source, schema: StoredSchema) -> dict[str, Lists]:
    target = {} if source.target is None else {schema.target_key: source.target}
    return target | source.features
