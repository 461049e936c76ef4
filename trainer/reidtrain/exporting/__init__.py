"""A model as one ONNX graph, for a program of your own or for a tracker."""

from typing import Literal

type Tracker = Literal["boxmot", "ultralytics"]
type Precision = Literal["float32", "int8"]
