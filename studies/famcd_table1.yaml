# FAMCD, Table 1: every method with the network, optimiser and length of its own authors.
trainer: uda
grid:
  task:
    MNIST → USPS: {data.source: mnist, data.target: usps}
    USPS → MNIST: {data.source: usps, data.target: mnist}
    SVHN → MNIST: {data.source: svhn, data.target: mnist}
variants:
  Source only: {method.name: source_only}
  DANN: {method.name: dann}
  ADDA: {method.name: adda}
  CoGAN: {method.name: cogan}
  CyCADA: {method.name: cycada}
  MCD: {method.name: mcd}
  MMCD: {method.name: mmcd}
  FAMCD: {method.name: famcd}
exclude:
  - {variant: CoGAN, task: SVHN → MNIST}
metric: {name: target_accuracy, mode: max}
report:
  - table:
      rows: variant
      columns: task
      published:
        source: Pulakurthi et al., 2022, Table 1. The protocols behind its rows differ.
        figures:
          DANN: {MNIST → USPS: "85.1", USPS → MNIST: 73.0 ± 0.2, SVHN → MNIST: "71.1"}
          ADDA: {MNIST → USPS: 89.4 ± 0.2, USPS → MNIST: 90.1 ± 0.8, SVHN → MNIST: 76.0 ± 1.8}
          CoGAN: {MNIST → USPS: 91.2 ± 0.8, USPS → MNIST: 89.1 ± 0.8}
          CyCADA: {MNIST → USPS: 95.6 ± 0.2, USPS → MNIST: 96.5 ± 0.1, SVHN → MNIST: 90.4 ± 0.4}
          MCD: {MNIST → USPS: 96.5 ± 0.3, SVHN → MNIST: 96.2 ± 0.4}
          MMCD: {MNIST → USPS: 98.5 ± 0.2, USPS → MNIST: 97.0 ± 0.1, SVHN → MNIST: 98.2 ± 0.1}
          FAMCD:
            {MNIST → USPS: 98.72 ± 0.33, USPS → MNIST: 98.75 ± 0.12, SVHN → MNIST: 98.76 ± 0.10}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
    variants:
      # The paper gives no length. This is that of its Appendix A: 20 epochs of SVHN → MNIST.
      Source only: {train.iterations: 2340}
      FAMCD: {train.iterations: 2340}
  cpu:
    config:
      method.discriminator_width: 100
      model.width: 8
      train: {iterations: 1000, batch_size: 64}
    variants: &small
      Source only: &famcd
        model.init: identity
        data.image_size: 16
        optim: {lr: 2e-3, schedule: taper}
      DANN:
        method.align_on: logits
        model.block_norm: true
        optim: {name: adam, lr: 1e-3, beta1: 0.5}
      CoGAN:
        # The target's first layer learns from fakes alone, so they must look like digits.
        method: {gan_width: 12, classification_weight: 1}
        optim.lr: 2e-3
        train.batch_size: 32
      CyCADA:
        method: {gan_width: 6, residual_blocks: 2, translation_length: 0.5, translation_lr: 2e-3}
        method.pretrain_length: 1
        method.pretrain_lr: 1e-3
        method.accuracy_gate: 0
        optim: {lr: 2e-4, beta1: 0.5}  # ADDA's
      # At width 8 and 16 pixels, their network for grey images has only 12 features.
      MCD: {model.width: 16, data.image_size: 20, optim.lr: 1e-3}
      MMCD: {model.width: 16, data.image_size: 20, optim.lr: 1e-3}
      FAMCD:
        <<: *famcd
        method.warmup_iterations: 150
  demo:
    grid:
      task:
        MNIST-5k → optdigits: {data.source: mnist5k, data.target: optdigits}
    exclude: []
    config:
      method.discriminator_width: 100
      model.width: 8
      train: {iterations: 400, batch_size: 64}
    variants: *small
    report:
      - table: {rows: variant, columns: task}
