# MPFAN's rows of its Table I at the paper's size, with their control. PFAN, and the ablation that
# the paper left out, run on SVHN → MNIST only.
extends: ../../studies/mpfan_table1.yaml
variants:
  MPFAN, one partition:
    method: {name: mpfan, icl_stages: 0, partitions: single}
baseline: MPFAN
exclude:
  - variant: [RevGrad, ADDA, MSTN, "MPFAN, no contrastive term", "MPFAN + ICL, no contrastive term"]
  - {variant: [PFAN, "MPFAN, one partition"], task: [MNIST → SVHN, MNIST → USPS]}
profiles:
  paper:
    seeds: 3
