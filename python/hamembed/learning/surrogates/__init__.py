"""The embedding paper's classical surrogates. `hamembed.surrogates` is their public home."""
