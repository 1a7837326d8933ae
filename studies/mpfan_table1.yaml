# MPFAN, Table I: digits, on LeNet.
trainer: uda
config:
  model.name: lenet
grid:
  task:
    SVHN → MNIST: {data.source: svhn, data.target: mnist}
    MNIST → SVHN: {data.source: mnist, data.target: svhn}
    MNIST → USPS: {data.source: mnist, data.target: usps}
variants:
  # The network that ADDA starts from. MPFAN reports its own as accuracy_before_adaptation.
  Source only:
    method.name: source_only
    optim: {name: adam, lr: 1e-3, beta1: 0.9, weight_decay: 2.5e-5}
  RevGrad: {method.name: dann}
  ADDA: {method.name: adda}
  MSTN: {method.name: mstn}
  PFAN: {method.name: pfan}
  MPFAN:
    method: {name: mpfan, icl_stages: 0}
  MPFAN + ICL:
    method: {name: mpfan, icl_stages: 2}
  MPFAN, no contrastive term:
    method: {name: mpfan, icl_stages: 0, contrastive_weight: 0}
  MPFAN + ICL, no contrastive term:
    method: {name: mpfan, icl_stages: 2, contrastive_weight: 0}
metric: {name: target_accuracy, mode: max}
report:
  - table:
      rows: variant
      columns: task
      published:
        source: >-
          Sukhija et al., Table I. In brackets, the gain from the contrastive term.
          The rows of other methods are quoted there from earlier papers.
          In the measured MNIST → SVHN column, MPFAN alone trains with random intensity.
        figures:
          Source only:
            SVHN → MNIST: 60.0 ± 1.1
            MNIST → SVHN: 33.0 ± 1.2
            MNIST → USPS: 75.2 ± 1.6
          RevGrad:
            SVHN → MNIST: 73.8 ± 1.7
            MNIST → SVHN: 35.7 ± 2.0
            MNIST → USPS: 77.1 ± 1.8
          ADDA:
            SVHN → MNIST: 76.0 ± 1.8
            MNIST → USPS: 89.4 ± 0.2
          MSTN:
            SVHN → MNIST: 91.7 ± 1.5
            MNIST → SVHN: no convergence
            MNIST → USPS: 92.9 ± 1.1
          PFAN:
            SVHN → MNIST: 93.9 ± 0.8
            MNIST → SVHN: 57.6 ± 1.8
            MNIST → USPS: 95.0 ± 1.3
          MPFAN:
            SVHN → MNIST: 93.6 ± 1.0 (+0.5)
            MNIST → SVHN: 57.7 ± 1.9 (+1.2)
            MNIST → USPS: 94.6 ± 1.4 (+0.6)
          MPFAN + ICL:
            SVHN → MNIST: 94.1 ± 1.1 (+0.5)
            MNIST → SVHN: 58.5 ± 1.3 (+1.4)
            MNIST → USPS: 95.5 ± 1.0 (+0.4)

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
    variants:
      Source only: {train: {iterations: 10000, batch_size: 128}}
  cpu:
    config:
      train: {iterations: 1000, batch_size: 64}
    variants: &small
      RevGrad:
        method.align_on: logits
        model.block_norm: true
        optim: {name: adam, lr: 1e-3, beta1: 0.5}
  demo:
    seeds: 2
    grid:
      task:
        MNIST-5k → optdigits: {data.source: mnist5k, data.target: optdigits}
    config:
      method.discriminator_width: 100
      method.icl_length: 1.5  # a stage as long as in `cpu`, since its networks start from nothing
      model.width: 8
      train: {iterations: 200, batch_size: 64}
    variants: *small
    report:
      - table: {rows: variant, columns: task}
