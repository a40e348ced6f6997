# Several classes in an order. It runs offline, on invented applications.
name: synthetic-three-way
task: multiclass
data:
  path: synthetic:offers
label:
  column: reviewed_as
  meaning: what a full review would have decided
order: [approve, refer, decline]
groups:
  community: {reference: Hillside}
model:
  prediction: {column: decision}
