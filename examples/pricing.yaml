# A regression. It runs offline, on invented loan offers.
name: synthetic-pricing
task: regression
data:
  path: synthetic:offers
label:
  column: fair_rate
  meaning: the interest rate that the loan's risk called for
favourable: lower
groups:
  community: {reference: Hillside}
controls: [grade]
model:
  prediction: {column: offered_rate}
