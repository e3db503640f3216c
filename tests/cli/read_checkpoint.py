"""Runs the digits milestone's checkpoint in NumPy, read by Python's safetensors."""

import sys

import numpy as np
from safetensors.numpy import load_file

state = load_file(sys.argv[1])
table = np.loadtxt("datasets/digits.csv", delimiter=",", skiprows=1)
x, y = table[:, :-1], table[:, -1]
x = (x - x.mean()) / x.std()
hidden = np.maximum(x @ state["model.1.weight"].T + state["model.1.bias"], 0)
logits = hidden @ state["model.3.weight"].T + state["model.3.bias"]
assert (logits.argmax(1) == y).mean() > 0.95
assert state["step"] == 30 * 45
