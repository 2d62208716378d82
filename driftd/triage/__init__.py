"""Pure decisions about findings and gaps, once the checks have run."""
