"""The built-in metrics, each of which scores a fitted eraser or a finder."""
