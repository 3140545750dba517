"""ONNX in, detections out.

Everything here also runs on Python 3.8, the only Python with TensorRT on a Xavier NX. The engine
process needs numpy and its runtime alone; building needs onnx as well.
"""
