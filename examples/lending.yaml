# The default example. It runs offline, on invented applicants.
# The starting model fails, and a small search finds one that passes.
# For the failing model's own report, add: --set search=false
# For a full search, which finds one that loses less accuracy, add: --set 'search.without=[]'
name: synthetic-lending
data:
  path: synthetic:lending
label:
  column: repaid
  meaning: repaid the loan
  origin: Drawn at random from each invented applicant's ability to repay.
favourable: positive
decisions: {positive: approved, negative: declined}
groups:
  community: {reference: Hillside}
  sex: {}
model:
  train:
    family: logistic_regression
    features: [credit_score, cash_flow, income, years_employed, purpose]
    proxies: [branch]
    strategy: unawareness
search: {max_loss: 0.05, without: [parameters, family, penalty]}
report:
  owner: The faircode-audit project
  intended_use: To show what an audit looks like. It decides nothing about anyone.
  notes:
    - Both communities repay equally often, but the credit score was made to run low for Riverside.
