# Trains on whether a defendant was charged again, without giving the model race or sex.
name: compas-recidivism
data:
  path: https://raw.githubusercontent.com/propublica/compas-analysis/master/compas-scores-two-years.csv
  sha256: c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d
  source: Broward County records, collected and labelled by ProPublica for "Machine Bias" (2016)
label:
  column: two_year_recid
  meaning: was charged again within two years
  origin: Public criminal records. A charge reflects policing as well as conduct.
favourable: negative
decisions: {positive: rated high risk, negative: rated low risk}
groups:
  race: {reference: Caucasian}
  sex: {}
model:
  train:
    family: logistic_regression
    features: [age, priors_count, juv_fel_count, juv_misd_count, juv_other_count, c_charge_degree]
    strategy: unawareness
report:
  intended_use: To show that leaving race out does not equalize errors. Not fit for any decision.
