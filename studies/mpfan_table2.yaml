# MPFAN, Table II: the six tasks of Office-31. The `cpu` profile trains on the features of a frozen
# ResNet, so only the order of its methods can be compared with the paper's.
trainer: uda
config:
  method: {discriminator_width: 1024, discriminator_dropout: 0.5}
grid:
  task:
    A → W: {data.source: amazon, data.target: webcam}
    D → W: {data.source: dslr, data.target: webcam}
    W → D: {data.source: webcam, data.target: dslr}
    A → D: {data.source: amazon, data.target: dslr}
    D → A: {data.source: dslr, data.target: amazon}
    W → A: {data.source: webcam, data.target: amazon}
variants:
  Source only:
    method.name: source_only
    optim: {name: sgd, lr: 0.01, schedule: anneal}
  RevGrad: {method.name: dann, method.adversarial_weight: 0.1}
  ADDA: {method.name: adda}
  MSTN: {method.name: mstn, optim.schedule: anneal}
  PFAN: {method.name: pfan, optim.schedule: anneal}
  MPFAN:
    method: {name: mpfan, icl_stages: 0}
  MPFAN + ICL:
    method: {name: mpfan, icl_stages: 3}
  MPFAN, no contrastive term:
    method: {name: mpfan, icl_stages: 0, contrastive_weight: 0}
  MPFAN + ICL, no contrastive term:
    method: {name: mpfan, icl_stages: 3, contrastive_weight: 0}
metric: {name: target_accuracy, mode: max}
report:
  - table:
      rows: variant
      columns: task
      published:
        source: >-
          Sukhija et al., Table II, on AlexNet. In brackets, the gain from the contrastive term.
          The rows of other methods are quoted there from earlier papers.
        figures:
          Source only:
            A → W: 61.5 ± 0.5
            D → W: 95.1 ± 0.3
            W → D: 99.0 ± 0.2
            A → D: 64.4 ± 0.5
            D → A: 48.8 ± 0.3
            W → A: 47.0 ± 0.4
          RevGrad:
            A → W: 73.0 ± 0.5
            D → W: 96.4 ± 0.3
            W → D: 99.2 ± 0.3
            A → D: 72.3 ± 0.3
            D → A: 53.4 ± 0.4
            W → A: 51.2 ± 0.5
          ADDA:
            A → W: "75.1"
            D → W: "97.0"
            W → D: "99.6"
          MSTN:
            A → W: 80.5 ± 0.4
            D → W: 96.9 ± 0.1
            W → D: 99.9 ± 0.1
            A → D: 74.5 ± 0.4
            D → A: 62.5 ± 0.4
            W → A: 60.0 ± 0.6
          PFAN:
            A → W: 83.0 ± 0.3
            D → W: 99.0 ± 0.2
            W → D: 99.9 ± 0.1
            A → D: 76.3 ± 0.3
            D → A: 63.3 ± 0.3
            W → A: 60.8 ± 0.5
          MPFAN:
            A → W: 82.7 ± 0.5 (+0.9)
            D → W: 98.8 ± 0.2 (+0.1)
            W → D: 99.9 ± 0.1 (+0.0)
            A → D: 76.1 ± 0.4 (+1.2)
            D → A: 63.0 ± 0.3 (+1.7)
            W → A: 60.5 ± 0.5 (+1.2)
          MPFAN + ICL:
            A → W: 83.8 ± 0.5 (+1.2)
            D → W: 99.2 ± 0.3 (+0.1)
            W → D: 100.0 ± 0.0 (+0.0)
            A → D: 77.2 ± 0.4 (+0.9)
            D → A: 63.7 ± 0.3 (+1.5)
            W → A: 62.4 ± 0.3 (+1.3)

default_profile: {gpu: paper, cpu: cpu}
profiles:
  paper:
    seeds: 5
    config:
      model.name: alexnet
      method: {pretrain_lr: 1e-4, icl_lr: 1e-4}
    variants:
      Source only: {train: {iterations: 10000, batch_size: 64}}
      MSTN: {train.batch_size: 100}
      PFAN: {train.batch_size: 100}
  cpu:
    config:
      # At the default rate, ICL's stages of 120 iterations do not even fit the source.
      method: {discriminator_width: 128, icl_lr: 4e-3}
      model: {name: timm, backbone: resnet18.a1_in1k, freeze_backbone: true}
      train: {iterations: 400, batch_size: 64}
    # SGD needs far longer to fit the source. This is the optimiser that ADDA and MPFAN start with.
    variants:
      Source only: &adam {optim: {name: adam, lr: 1e-3, schedule: constant}}
      RevGrad: *adam
      MSTN: *adam
      PFAN: *adam
