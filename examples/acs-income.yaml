# Gradient boosting on census records, then cutoffs for each sex that let it pass the gate.
# Save the ACSIncome task of the folktables package as a table, and pass it with --data.
# For the model before mitigation, add: --set model.train.strategy=baseline
name: acs-income
data:
  path: acs-income.parquet
  source: US Census Bureau, American Community Survey, as prepared by folktables (Ding et al., 2021)
label:
  column: PINCP
  meaning: earns more than $50,000 a year
  origin: Income as reported to the survey.
favourable: positive
groups:
  SEX: {reference: Men, merge: {Men: [1], Women: [2]}}
model:
  train:
    family: gradient_boosting
    features: [AGEP, SCHL, OCCP, POBP, WKHP, COW, MAR, RELP, RAC1P]
    categorical: [COW, MAR, RELP, RAC1P]
    strategy: post_processing
mitigation: {attribute: SEX, inputs: baseline}
report:
  intended_use: To show what passing the gate costs in accuracy. Not fit for any decision.
