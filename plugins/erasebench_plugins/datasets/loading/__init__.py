"""From a publisher's files to `Data`."""
