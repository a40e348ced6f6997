# Groups that are known only by probabilities. It runs offline, on invented applications.
name: synthetic-estimated-groups
data:
  path: synthetic:offers
label: {column: reviewed_as, positive: approve, negative: [refer, decline]}
favourable: positive
decisions: {positive: approved, negative: not approved}
groups:
  estimated community:
    probabilities: {Riverside: p_riverside, Hillside: p_hillside}
    reference: Hillside
  community: {reference: Hillside}   # only an invented table can set the truth beside it
model:
  prediction: {column: decision}
