# FAMCD's row of its Table 1 and its control, at the paper's size.
extends: ../../studies/famcd_table1.yaml
config:
  train: {precision: bf16, cuda_graph: true}
exclude:
  - variant: [DANN, ADDA, CoGAN, CyCADA, MCD, MMCD]
resources: {gpus: 0.5}
profiles:
  paper:
    seeds: 3
