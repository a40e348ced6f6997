# Reproduces the Fair Code project's "Audit 01". Read report.notes before quoting it.
name: compas-audit-01
data:
  path: https://raw.githubusercontent.com/propublica/compas-analysis/master/compas-scores-raw.csv
  sha256: 827209b9a22ed7e1a97da899d85c56d4b05af8c9f9dda8e20ce1b931c015d193
  source: Broward County records, collected by ProPublica for "Machine Bias" (2016)
  keep:
    DisplayText: [Risk of Recidivism]
    Ethnic_Code_Text: [African-American, Caucasian]
label:
  column: ScoreText
  positive: [High, Medium]
  negative: [Low, N/A]
  meaning: was rated medium or high risk by COMPAS
  origin: COMPAS's own risk band. It does not record a new offence.
favourable: negative
groups:
  Ethnic_Code_Text: {reference: Caucasian}
model:
  train:
    family: logistic_regression
    features: [Sex_Code_Text, MaritalStatus, CustodyStatus]
    strategy: baseline
    encoding: ordinal
report:
  intended_use: To reproduce a published audit. The model is not fit for any decision.
  notes:
    - The label is COMPAS's own risk band, so an error here is a disagreement with COMPAS.
    - The 27 rows rated N/A are counted as low risk.
    - >-
      456 of the 3,254 test rows belong to people who are also in the training rows.
      Setting data.person to Person_ID keeps them apart.
    - 51 rows of the file spell the group African-Am, and the filter leaves them out.
