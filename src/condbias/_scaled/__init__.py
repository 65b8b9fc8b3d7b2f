"""A consensus that is fitted on one scale and reported on another."""
