# The paper's baseline. Every key of the architecture has its default.
architecture: {backbone: yolov8n}
