"""Turn texts and images into vectors, with a pretrained model or an embeddings server.

`encoder.py` is the public face. It hands the work to `transformer.py`, `sentence_model.py` or
`endpoint.py`, according to the sort of model.
"""
