"""Publishers' files: where they are kept, their checksums, and their download."""
