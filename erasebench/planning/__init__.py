"""From a request and its suite to cells. Nothing here loads data."""
