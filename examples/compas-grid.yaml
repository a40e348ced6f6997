# Three families by five strategies on one split, to find the least discriminatory model.
name: compas-grid
data:
  path: https://raw.githubusercontent.com/propublica/compas-analysis/master/compas-scores-two-years.csv
  sha256: c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d
  source: Broward County records, collected and labelled by ProPublica for "Machine Bias" (2016)
label:
  column: two_year_recid
  meaning: was charged again within two years
  origin: Public criminal records. A charge reflects policing as well as conduct.
favourable: negative
groups:
  race: {reference: Caucasian}
  sex: {}
model:
  train:
    family: [logistic_regression, random_forest, gradient_boosting]
    strategy: [baseline, unawareness, unawareness_proxy_removal, in_processing, post_processing]
    features: [age, juv_fel_count, juv_misd_count, juv_other_count, c_charge_degree]
    proxies: [priors_count]
    max_accuracy_loss: 0.03
mitigation: {attribute: race}
report:
  intended_use: To show a search for a less discriminatory model. Not fit for any decision.
