# The paper's teacher.
architecture: {backbone: yolov8s, widths: [128, 256, 512]}
