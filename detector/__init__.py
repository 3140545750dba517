"""One stream: capture, detect, draw, publish. Nothing here imports Django."""
