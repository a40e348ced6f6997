# A table of counts instead of people. It runs offline.
name: propublica-counts
data:
  path: propublica-counts.csv
  count: defendants
  source: Counts published by ProPublica with "Machine Bias" (2016)
label:
  column: charged_again
  meaning: was charged again within two years
  origin: Public criminal records of Broward County, collected and labelled by ProPublica.
favourable: negative
groups:
  race: {reference: Caucasian}
model:
  prediction: {column: rated_higher_risk}
report:
  notes:
    - Higher risk is a COMPAS decile of 5 or more.
    - '"All others" is the published table for all defendants less those for the two named groups.'
