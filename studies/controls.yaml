# Does each method beat its own control: source-only training with the same network, optimiser and
# length? Differences are control minus method, so a negative one means that adaptation helps.
trainer: uda
config:
  train: {iterations: 10000, batch_size: 128}
  optim.lr: 2e-4
grid:
  task:
    MNIST → USPS: {data.source: mnist, data.target: usps}
    USPS → MNIST: {data.source: usps, data.target: mnist}
  # Networks and optimisers are spelt out, because the control inherits them.
  setup:
    FAMCD: {method.name: famcd, model.name: famcd, optim.beta1: 0.5}
    MCD: {method.name: mcd, model.name: mcd, optim: {beta1: 0.9, weight_decay: 5e-4}}
    MMCD: {method.name: mmcd, model.name: mcd, optim: {beta1: 0.9, weight_decay: 5e-4}}
    DANN:
      {method.name: dann, model: {name: lenet, block_norm: true}, optim: {name: adam, beta1: 0.9}}
    MSTN: &mstn
      method.name: mstn
      model: {name: lenet, block_norm: true}
      optim: {name: sgd, lr: 0.01, weight_decay: 5e-4}
    PFAN: &pfan
      method.name: pfan
      model: {name: lenet, block_norm: true}
      optim: {name: sgd, lr: 0.01, weight_decay: 5e-4}
    CoGAN:
      {method.name: cogan, model.name: cogan, optim: {beta1: 0.5, weight_decay: 5e-4}}
    # These three first train on the source for that length, with an optimiser of its own.
    ADDA: &adda {method.name: adda, model.name: lenet, optim.lr: 2e-4}
    MPFAN: &mpfan
      method: {name: mpfan, pretrain_length: 1}
      model: {name: lenet, block_norm: true}
      optim.lr: 0.01
    CyCADA:
      method: &cycada
        {name: cycada, pretrain_length: 1, pretrain_lr: 1e-3, pretrain_weight_decay: 2.5e-5}
      model.name: cycada
      optim.lr: 1e-4
variants:
  adapted: {}
  source only: {method.name: source_only}
  # The source training of those three, continued for as long as their adaptation takes.
  pretraining only:
    method.name: source_only
    optim: {name: adam, lr: 1e-3, beta1: 0.9, weight_decay: 2.5e-5}
    train.iterations: 20000
baseline: adapted
exclude:
  - {variant: source only, setup: [ADDA, MPFAN, CyCADA]}
  - {variant: pretraining only, setup: [FAMCD, MCD, MMCD, DANN, MSTN, PFAN, CoGAN]}
metric: {name: target_accuracy, mode: max}
report:
  - table: {rows: setup, columns: variant}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
  cpu:
    seeds: 3
    config:
      method: &narrow
        discriminator_width: 100
        gan_width: 6
        residual_blocks: 2
        translation_length: 0.5
        translation_lr: 2e-3
      model.width: 8
      optim.lr: 1e-3
      train: {iterations: 800, batch_size: 64}
    grid:
      setup: &small
        # These three make six updates an iteration, so they get fewer.
        FAMCD:
          method: {name: famcd, warmup_iterations: 60}
          model: {name: famcd, init: identity}
          data.image_size: 16
          optim: {lr: 2e-3, beta1: 0.5, schedule: taper}
          train.iterations: 400
        MCD: &mcd
          method.name: mcd
          model: {name: mcd, width: 16}  # at width 8 and 16 pixels it has only 12 features
          data.image_size: 20
          optim: {beta1: 0.9, weight_decay: 5e-4}
          train.iterations: 400
        MMCD: {<<: *mcd, method.name: mmcd}
        DANN:
          method: {name: dann, align_on: logits}
          model: {name: lenet, block_norm: true}
          optim: {name: adam, beta1: 0.5}
        MSTN: *mstn
        PFAN: *pfan
        CoGAN:
          # The target's first layer learns from fakes alone, so they must look like digits.
          method: {name: cogan, gan_width: 12, classification_weight: 1}
          model.name: cogan
          optim: {lr: 2e-3, beta1: 0.5, weight_decay: 5e-4}
          train.batch_size: 32
        ADDA: *adda
        MPFAN: *mpfan
        CyCADA:
          method: {<<: *cycada, accuracy_gate: 0}
          model.name: cycada
          optim: {lr: 2e-4, beta1: 0.5}  # ADDA's
    variants:
      pretraining only: {train.iterations: 1600}
  demo:
    grid:
      task:
        MNIST → optdigits: {data.source: mnist5k, data.target: optdigits}
      setup: *small
    config:
      method: *narrow
      model.width: 8
      optim.lr: 1e-3
      train: {iterations: 400, batch_size: 64}
    variants:
      pretraining only: {train.iterations: 800}
