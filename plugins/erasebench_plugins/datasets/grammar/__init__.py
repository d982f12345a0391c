"""What the datasets and studies inside language models share."""
