"""Discriminative patches, by the steps of Singh, Gupta and Efros (2012).

`discover` runs them in this order: `corpus`, `sampling`, `clustering`, then `iteration` with
`hard_negatives` (the paper's SVMs) or `lda`, then `ranking` and `doublets`.
"""
