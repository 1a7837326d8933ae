# MPFAN's Table I at the paper's size, for the methods that align classes, and their control.
extends: ../../studies/mpfan_table1.yaml
exclude:
  - variant: [RevGrad, ADDA, "MPFAN, no contrastive term", "MPFAN + ICL, no contrastive term"]
profiles:
  paper:
    seeds: 3
