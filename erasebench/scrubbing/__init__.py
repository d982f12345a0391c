"""Erase a concept from the hidden states of any torch model, through forward hooks."""
