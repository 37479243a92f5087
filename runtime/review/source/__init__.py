"""Review of Python source and notebooks, which are parsed and never imported or run."""
