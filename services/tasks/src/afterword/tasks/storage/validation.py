"""Validation of stored rows against their proto constraints."""

from collections.abc import Collection

import protovalidate
from google.protobuf.message import Message


def has_violations(message: Message, unbounded_fields: Collection[str] = ()) -> bool:
    """Whether `message` breaks a constraint other than `max_items` on `transcript_segment_ids` or `unbounded_fields`.

    Those limits bound requests. Omi and format 1 stored longer lists, which must stay readable.
    """
    exempt_fields = {"transcript_segment_ids", *unbounded_fields}
    violations = (violation.proto for violation in protovalidate.collect_violations(message))
    for violation in violations:
        field_name = violation.field.elements[-1].field_name if violation.field and violation.field.elements else ""
        if violation.rule_id != "repeated.max_items" or field_name not in exempt_fields:
            return True
    return False
