# MPFAN's Table I at the paper's size. The contrastive term is left to mpfan_ablation.
extends: ../../studies/mpfan_table1.yaml
exclude:
  - variant: ["MPFAN, no contrastive term", "MPFAN + ICL, no contrastive term"]
resources: {gpus: 0.1, fuse: 3}
profiles:
  paper:
    seeds: 3
    variants:
      RevGrad: {train.iterations: 10000}
