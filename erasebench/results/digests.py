"""The one hash function behind every stored key, checksum of arrays and table id."""

import hashlib
import json

#: The number of hexadecimal digits in a hash.
DIGEST_LENGTH = 20


def digest(*values: object) -> str:
    """Return a short hash of JSON data. The order of a mapping's keys does not count."""
    text = json.dumps(values, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]
