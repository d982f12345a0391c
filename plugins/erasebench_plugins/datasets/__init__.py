"""The built-in datasets. Most are subclasses of `RecordDataset`, in `loading/records.py`."""
