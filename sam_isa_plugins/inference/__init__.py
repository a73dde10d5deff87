"""What prediction needs besides PyTorch: tiles, output files, scores, and exported models."""

from .onnx.predictor import OnnxPredictor
from .prediction import Prediction

__all__ = ["OnnxPredictor", "Prediction"]
