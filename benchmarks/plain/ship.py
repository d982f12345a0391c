"""Export one linear layer with torch alone: python benchmarks/plain/ship.py WIDTH OUT.onnx"""

import sys

import torch


def main(width: str, out: str) -> None:
    """Write a model that takes any number of rows. Its output is not checked."""
    layer = torch.nn.Linear(int(width), int(width)).eval()
    rows = (torch.zeros(2, int(width)),)
    torch.onnx.export(layer, rows, out, dynamic_shapes=[{0: "rows"}], verbose=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
