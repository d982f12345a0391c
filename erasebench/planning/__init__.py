"""From a request and its suite to cells. Nothing here reads data."""
