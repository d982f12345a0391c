"""The two stages of a cell, fit and score, and which of them are left to do."""
