# For `faircode-audit monitor`. It runs offline, on invented decisions with a planted drift.
name: synthetic-lending
data:
  path: synthetic:production
  period: {column: decided_on, by: month, labels_take: 90 days}
label:
  column: repaid
  meaning: repaid the loan
favourable: positive
decisions: {positive: approved, negative: declined}
groups:
  community: {reference: Hillside}
  sex: {}
model:
  prediction: {column: approved}
report:
  notes:
    - From July 2025, the score behind these decisions was made to run low for Riverside.
