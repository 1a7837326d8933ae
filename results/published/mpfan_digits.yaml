# MPFAN's row of its Table I at the paper's size, before ICL, and PFAN on SVHN → MNIST.
extends: ../../studies/mpfan_table1.yaml
baseline: MPFAN
exclude:
  - variant: [Source only, RevGrad, ADDA, MSTN, MPFAN + ICL]
  - variant: ["MPFAN, no contrastive term", "MPFAN + ICL, no contrastive term"]
  - {variant: PFAN, task: [MNIST → SVHN, MNIST → USPS]}
profiles:
  paper:
    seeds: 3
