# The part of MPFAN's Table I that a CPU can train at the paper's size, in about a core-hour, and
# three variants that look into why PFAN and MPFAN fall short there.
extends: ../../studies/mpfan_table1.yaml
grid:
  task:
    SVHN → MNIST: {data.source: svhn, data.target: mnist}
variants:
  MPFAN on logits:
    method: {name: mpfan, icl_stages: 0, align_on: logits}
  MPFAN on logits, no pruning:
    method: {name: mpfan, icl_stages: 0, align_on: logits, pruning: false}
  PFAN in 4 rounds:
    method: {name: pfan, align_every: 2000}
exclude:
  - variant: [RevGrad, MPFAN + ICL, "MPFAN, no contrastive term", "MPFAN + ICL, no contrastive term"]
report:
  - table: {rows: variant}
  - curves
profiles:
  paper:
    seeds: 1
