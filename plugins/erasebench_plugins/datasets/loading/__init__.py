"""The steps that turn a publisher's files into the `Data` that a dataset loads."""
