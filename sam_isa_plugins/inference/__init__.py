"""What prediction needs besides PyTorch: tiles, output files, scores, and exported models."""

from .onnx.classifier import OnnxClassifier
from .onnx.detector import OnnxDetector
from .onnx.predictor import OnnxPredictor
from .prediction import Prediction

__all__ = ["OnnxClassifier", "OnnxDetector", "OnnxPredictor", "Prediction"]
