"""Labelled text and tests of grammar, for the datasets and studies inside language models."""
