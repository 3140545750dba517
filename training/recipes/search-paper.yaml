# The paper's search: the backbone alone, under YOLOv8n's neck and head, within YOLOv8n's cost.
# The paper's own 2.72 GMACs can't be met under that neck: the smallest subnet comes to 3.96.
gmacs: 4.07
evolution: {population: 10, generations: 500, mutation: 0.1, mutants: 0.5}
train:
  architecture: {backbone: ofa, subnet: {width: 1.2}}
  size: [640, 640]
  # With the published weights, replace this by `supernet: FILE`. timm has none of this width.
  pretrained: false
  augmentation: {clahe: true}
  distillation: {teacher: yolov8s.yaml}
