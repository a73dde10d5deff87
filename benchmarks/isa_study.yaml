title: The ISA paper's four claims, on drawn shapes
config: isa_study_config.py
options: {draw: "${seed}"}
variants:
  softmax: {}
  rectified: {model.attention: inhibited}
  signed: {model.attention: {_delete_: true, rule: inhibited, rectify: false}}
  differential: {model.attention: differential}
baseline: softmax
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
tests:
  misled: {test_dataloader.dataset.agreement: 0.0, test_dataloader.dataset.first: 1}
tables:
  Results:
    accuracy, %: accuracy
    accuracy on misleading stripes, %: misled/accuracy
    AoO, %: AoO
    deviation of the last scores: score_deviation
