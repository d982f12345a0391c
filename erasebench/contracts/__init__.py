"""The base classes of plugins, the data that plugins are given, and the checks of both."""
